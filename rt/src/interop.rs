//! C descriptors: conversion to and from Fortran's, and the functions of `ISO_Fortran_binding.h`.

use farro_abi::implements;
use farro_abi::interop::*;

const SUCCESS: i32 = 0;
const ERROR_BASE_ADDR_NULL: i32 = 2;
const ERROR_BASE_ADDR_NOT_NULL: i32 = 3;
const INVALID_ELEM_LEN: i32 = 4;
const INVALID_RANK: i32 = 5;
const INVALID_TYPE: i32 = 6;
const INVALID_ATTRIBUTE: i32 = 7;
const INVALID_EXTENT: i32 = 8;
const INVALID_DESCRIPTOR: i32 = 10;
const ERROR_MEM_ALLOCATION: i32 = 11;
const ERROR_OUT_OF_BOUNDS: i32 = 12;

/// gfortran's descriptor, which `rank` triples of stride, lower bound and upper bound follow.
#[repr(C)]
struct Descriptor {
    data: *mut u8,
    offset: i64,
    element_bytes: i64,
    version: i32,
    rank: i8,
    ty: i8,
    attribute: i16,
    span: i64,
}

/// The C codes of the types that a Fortran descriptor numbers from 1.
const RECORDED_TYPES: [i16; 6] = [TYPE_INTEGER, TYPE_LOGICAL, TYPE_REAL, TYPE_COMPLEX, TYPE_STRUCT, TYPE_CHARACTER];

/// A copy of a C descriptor, so that the logic needs no pointers.
#[derive(Clone, Default)]
struct View {
    address: usize,
    element_bytes: i64,
    attribute: i8,
    ty: i16,
    dims: Vec<CDimension>,
}

/// # Safety
/// `values` is null or leads to `count` values.
unsafe fn optional<'a, T>(values: *const T, count: usize) -> Option<&'a [T]> {
    // SAFETY: the caller's promise.
    (!values.is_null()).then(|| unsafe { std::slice::from_raw_parts(values, count) })
}

impl View {
    /// # Safety
    /// `from` is null or an established descriptor.
    unsafe fn read(from: *const CDescriptor) -> Result<View, i32> {
        // SAFETY: the caller's promise.
        let &CDescriptor { data, element_bytes, rank, attribute, ty, .. } =
            unsafe { from.as_ref() }.ok_or(INVALID_DESCRIPTOR)?;
        // SAFETY: the dimensions follow the header.
        let dims = unsafe { std::slice::from_raw_parts(from.add(1).cast(), rank as usize) }.to_vec();
        Ok(View { address: data as usize, element_bytes, attribute, ty, dims })
    }

    /// # Safety
    /// `to` has room for this rank.
    unsafe fn write(&self, to: *mut CDescriptor) {
        let View { address, element_bytes, attribute, ty, ref dims } = *self;
        let header = CDescriptor {
            data: address as *mut u8,
            element_bytes,
            version: VERSION,
            rank: dims.len() as i8,
            attribute,
            ty,
        };
        // SAFETY: the caller's promise.
        unsafe {
            to.write(header);
            to.add(1).cast::<CDimension>().copy_from(dims.as_ptr(), dims.len());
        }
    }

    fn has_length(&self) -> bool {
        self.ty & 0xff == TYPE_CHARACTER
    }

    /// Sets the strides of an array with no gaps, and returns its size in bytes.
    fn pack(&mut self) -> i64 {
        self.dims.iter_mut().fold(self.element_bytes, |stride, dim| {
            dim.stride = stride;
            stride.saturating_mul(dim.extent)
        })
    }

    fn address_of(&self, subscripts: &[i64]) -> usize {
        let offsets = self.dims.iter().zip(subscripts).map(|(dim, subscript)| (subscript - dim.lower) * dim.stride);
        self.address.wrapping_add_signed(offsets.sum::<i64>() as isize)
    }

    fn element(&self, subscripts: &[i64]) -> Result<usize, i32> {
        require(
            self.dims.iter().zip(subscripts).all(|(dim, &subscript)| is_inside(dim, subscript)),
            ERROR_OUT_OF_BOUNDS,
        )?;
        Ok(self.address_of(subscripts))
    }

    fn is_contiguous(&self) -> bool {
        let mut packed = self.clone();
        packed.pack() == 0 || self.dims.iter().zip(&packed.dims).all(|(own, packed)| own.extent == 1 || own == packed)
    }

    /// The address of each element, in array element order.
    fn elements(&self) -> impl Iterator<Item = *mut u8> {
        (0..self.dims.iter().map(|dim| dim.extent).product()).map(|mut position: i64| {
            let offsets = self.dims.iter().map(|dim| {
                let index = position % dim.extent;
                position /= dim.extent;
                index * dim.stride
            });
            self.address.wrapping_add_signed(offsets.sum::<i64>() as isize) as *mut u8
        })
    }

    /// # Safety
    /// Both views lead to memory, have one shape and element size, and do not overlap.
    unsafe fn copy_from(&self, source: &View) {
        for (to, from) in self.elements().zip(source.elements()) {
            // SAFETY: the caller's promise.
            unsafe { to.copy_from_nonoverlapping(from, self.element_bytes as usize) };
        }
    }

    fn section(&mut self, source: &View, [lower, upper, strides]: [Option<&[i64]>; 3]) -> Result<(), i32> {
        require(self.attribute != ATTRIBUTE_ALLOCATABLE, INVALID_ATTRIBUTE)?;
        require(source.address != 0, ERROR_BASE_ADDR_NULL)?;
        require(!source.dims.is_empty(), INVALID_RANK)?;
        require(self.element_bytes == source.element_bytes, INVALID_ELEM_LEN)?;
        require(self.ty == source.ty, INVALID_TYPE)?;
        let (mut starts, mut dims) = (Vec::new(), Vec::new());
        for (at, dim) in source.dims.iter().enumerate() {
            require(upper.is_some() || dim.extent >= 0, INVALID_EXTENT)?;
            let given = |values: Option<&[i64]>, default| values.map_or(default, |values| values[at]);
            let (first, last, step) =
                (given(lower, dim.lower), given(upper, dim.lower + dim.extent - 1), given(strides, 1));
            let extent = (last - first + step).checked_div(step).unwrap_or(1).max(0);
            require(
                extent == 0 || (is_inside(dim, first) && is_inside(dim, first + (extent - 1) * step)),
                ERROR_OUT_OF_BOUNDS,
            )?;
            starts.push(first);
            dims.extend((step != 0).then_some(CDimension { lower: 0, extent, stride: dim.stride * step }));
        }
        require(dims.len() == self.dims.len(), INVALID_RANK)?;
        (self.address, self.dims) = (source.address_of(&starts), dims);
        Ok(())
    }
}

/// The last dimension of an assumed-size array has no end.
fn is_inside(dim: &CDimension, subscript: i64) -> bool {
    subscript >= dim.lower && (dim.extent < 0 || subscript < dim.lower + dim.extent)
}

fn require(condition: bool, error: i32) -> Result<(), i32> {
    if condition { Ok(()) } else { Err(error) }
}

/// Applies `change` to a descriptor, which stays as it was on failure, and returns the C error code.
///
/// # Safety
/// `descriptor` is null or established, and `change` keeps its rank.
unsafe fn update(descriptor: *mut CDescriptor, change: impl FnOnce(&mut View) -> Result<(), i32>) -> i32 {
    // SAFETY: the caller's promise.
    let changed = unsafe { View::read(descriptor) }.and_then(|mut view| change(&mut view).map(|()| view));
    // SAFETY: the rank is the same.
    changed.map(|view| unsafe { view.write(descriptor) }).err().unwrap_or(SUCCESS)
}

implements!(interop::to_c_descriptor, farro_to_c_descriptor);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_to_c_descriptor(
    to: *mut CDescriptor,
    from: *const u8,
    rank: i64,
    element_bytes: i64,
    ty: i32,
    attribute: i32,
) {
    let from = from.cast::<Descriptor>();
    // SAFETY: compiled code passes a descriptor of this rank.
    let (header, triples) =
        unsafe { (&*from, std::slice::from_raw_parts(from.add(1).cast::<[i64; 3]>(), rank as usize)) };
    let attribute = attribute as i8;
    let dims = triples.iter().map(|&[stride, lower, upper]| CDimension {
        lower: if attribute == ATTRIBUTE_OTHER { 0 } else { lower },
        extent: upper.wrapping_sub(lower).wrapping_add(1),
        stride: stride.wrapping_mul(header.span),
    });
    let ty = match RECORDED_TYPES.get((header.ty - 1) as usize) {
        _ if ty != 0 => ty as i16,
        _ if header.attribute != 0 => header.attribute,
        None => TYPE_OTHER,
        Some(&TYPE_STRUCT) => TYPE_STRUCT,
        Some(&TYPE_CHARACTER) => TYPE_CHARACTER + (1 << KIND_SHIFT),
        Some(&TYPE_COMPLEX) => TYPE_COMPLEX + ((element_bytes as i16 / 2) << KIND_SHIFT),
        Some(&class) => class + ((element_bytes as i16) << KIND_SHIFT),
    };
    // SAFETY: `to` has room for this rank.
    unsafe { View { address: header.data as usize, element_bytes, attribute, ty, dims: dims.collect() }.write(to) };
}

implements!(interop::from_c_descriptor, farro_from_c_descriptor);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_from_c_descriptor(to: *mut u8, from: *const CDescriptor, attribute: i32) {
    // SAFETY: the program passes an established descriptor.
    let Ok(view) = (unsafe { View::read(from) }) else { crate::program::fail("a C descriptor is null") };
    let counts_elements = view.element_bytes > 0 && view.dims.iter().all(|dim| dim.stride % view.element_bytes == 0);
    let span = if counts_elements { view.element_bytes } else { 1 };
    let triple = |dim: &CDimension| {
        let lower = if attribute as i8 == ATTRIBUTE_OTHER { 1 } else { dim.lower };
        [dim.stride / span, lower, lower.wrapping_add(dim.extent).wrapping_sub(1)]
    };
    let triples: Vec<_> = view.dims.iter().map(triple).collect();
    let header = Descriptor {
        data: view.address as *mut u8,
        offset: triples
            .iter()
            .fold(0, |offset: i64, [stride, lower, _]| offset.wrapping_sub(stride.wrapping_mul(*lower))),
        element_bytes: view.element_bytes,
        version: 0,
        rank: triples.len() as i8,
        ty: RECORDED_TYPES.iter().position(|&class| class == view.ty & 0xff).map_or(0, |at| at as i8 + 1),
        attribute: view.ty,
        span,
    };
    let to = to.cast::<Descriptor>();
    // SAFETY: compiled code passes room for this rank.
    unsafe {
        to.write(header);
        to.add(1).cast::<[i64; 3]>().copy_from(triples.as_ptr(), triples.len());
    }
}

implements!(interop::pack_c_descriptor, farro_pack_c_descriptor);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_pack_c_descriptor(to: *mut CDescriptor, from: *const CDescriptor) {
    // SAFETY: the program passes an established descriptor.
    let Ok(original) = (unsafe { View::read(from) }) else { crate::program::fail("a C descriptor is null") };
    let mut packed = original.clone();
    if original.address != 0 && original.dims.iter().all(|dim| dim.extent > 0) && !original.is_contiguous() {
        packed.address = crate::memory::allocate(packed.pack() as usize) as usize;
        if packed.address == 0 {
            crate::program::fail("no memory is left for a contiguous copy of an argument");
        }
        // SAFETY: the copy is new, and has room for every element.
        unsafe { packed.copy_from(&original) };
    }
    // SAFETY: compiled code passes room for any rank.
    unsafe { packed.write(to) };
}

implements!(interop::unpack_c_descriptor, farro_unpack_c_descriptor);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_unpack_c_descriptor(
    packed: *const CDescriptor,
    original: *const CDescriptor,
    is_changed: i32,
) {
    // SAFETY: compiled code passes the two descriptors that it gave to `farro_pack_c_descriptor`.
    unsafe {
        if let (Ok(packed), Ok(original)) = (View::read(packed), View::read(original))
            && packed.address != original.address
        {
            if is_changed != 0 {
                original.copy_from(&packed);
            }
            libc::free(packed.address as *mut _);
        }
    }
}

#[unsafe(export_name = "CFI_address")]
unsafe extern "C" fn address(descriptor: *const CDescriptor, subscripts: *const i64) -> *mut u8 {
    // SAFETY: the standard asks for an established descriptor, and a subscript for each dimension.
    let address = unsafe {
        View::read(descriptor).and_then(|view| view.element(optional(subscripts, view.dims.len()).unwrap_or(&[])))
    };
    address.unwrap_or(0) as *mut u8
}

#[unsafe(export_name = "CFI_allocate")]
unsafe extern "C" fn allocate(descriptor: *mut CDescriptor, lower: *const i64, upper: *const i64, length: i64) -> i32 {
    let change = |view: &mut View| {
        require(view.attribute != ATTRIBUTE_OTHER, INVALID_ATTRIBUTE)?;
        require(view.address == 0, ERROR_BASE_ADDR_NOT_NULL)?;
        // SAFETY: the standard asks for a bound for each dimension.
        let [lower, upper] = [lower, upper].map(|bounds| unsafe { optional(bounds, view.dims.len()) }.unwrap_or(&[]));
        require(lower.len().min(upper.len()) == view.dims.len(), INVALID_EXTENT)?;
        for (dim, (lower, upper)) in view.dims.iter_mut().zip(lower.iter().zip(upper)) {
            (dim.lower, dim.extent) = (*lower, (upper - lower + 1).max(0));
        }
        if view.has_length() {
            view.element_bytes = length;
        }
        view.address = crate::memory::allocate(view.pack() as usize) as usize;
        require(view.address != 0, ERROR_MEM_ALLOCATION)
    };
    // SAFETY: the standard asks for an established descriptor.
    unsafe { update(descriptor, change) }
}

#[unsafe(export_name = "CFI_deallocate")]
unsafe extern "C" fn deallocate(descriptor: *mut CDescriptor) -> i32 {
    let change = |view: &mut View| {
        require(view.address != 0, ERROR_BASE_ADDR_NULL)?;
        require(view.attribute != ATTRIBUTE_OTHER, INVALID_ATTRIBUTE)?;
        // SAFETY: the standard asks for memory that was allocated as by ALLOCATE.
        unsafe { libc::free(std::mem::take(&mut view.address) as *mut _) };
        Ok(())
    };
    // SAFETY: the standard asks for an established descriptor.
    unsafe { update(descriptor, change) }
}

#[unsafe(export_name = "CFI_establish")]
unsafe extern "C" fn establish(
    descriptor: *mut CDescriptor,
    data: *mut u8,
    attribute: i8,
    ty: i16,
    length: i64,
    rank: i8,
    extents: *const i64,
) -> i32 {
    let established = || {
        require(!descriptor.is_null(), INVALID_DESCRIPTOR)?;
        require((0..=MAX_RANK as i8).contains(&rank), INVALID_RANK)?;
        require((ATTRIBUTE_POINTER..=ATTRIBUTE_OTHER).contains(&attribute), INVALID_ATTRIBUTE)?;
        require(data.is_null() || attribute != ATTRIBUTE_ALLOCATABLE, ERROR_BASE_ADDR_NOT_NULL)?;
        // The 10 bytes of an x87 real take up 16.
        let part_bytes = (i64::from(ty) as u64 >> KIND_SHIFT & 0xff).next_power_of_two() as i64;
        let element_bytes = match ty & 0xff {
            TYPE_INTEGER | TYPE_LOGICAL | TYPE_REAL => part_bytes,
            TYPE_COMPLEX => 2 * part_bytes,
            TYPE_C_PTR | TYPE_C_FUNPTR => size_of::<usize>() as i64,
            TYPE_CHARACTER | TYPE_STRUCT => length,
            _ if ty == TYPE_OTHER => length,
            _ => return Err(INVALID_TYPE),
        };
        require(element_bytes > 0, INVALID_ELEM_LEN)?;
        let dims = vec![CDimension::default(); rank as usize];
        let mut view = View { address: data as usize, element_bytes, attribute, ty, dims };
        if !data.is_null() && rank > 0 {
            // SAFETY: the standard asks for an extent for each dimension.
            let extents = unsafe { optional(extents, rank as usize) }.ok_or(INVALID_EXTENT)?;
            require(extents.iter().all(|&extent| extent >= 0), INVALID_EXTENT)?;
            view.dims.iter_mut().zip(extents).for_each(|(dim, &extent)| dim.extent = extent);
            view.pack();
        }
        Ok(view)
    };
    // SAFETY: the standard asks for room for this rank.
    established().map(|view| unsafe { view.write(descriptor) }).err().unwrap_or(SUCCESS)
}

#[unsafe(export_name = "CFI_is_contiguous")]
unsafe extern "C" fn is_contiguous(descriptor: *const CDescriptor) -> i32 {
    // SAFETY: the standard asks for an established descriptor.
    unsafe { View::read(descriptor) }.is_ok_and(|view| view.address != 0 && view.is_contiguous()).into()
}

#[unsafe(export_name = "CFI_section")]
unsafe extern "C" fn section(
    result: *mut CDescriptor,
    source: *const CDescriptor,
    lower: *const i64,
    upper: *const i64,
    strides: *const i64,
) -> i32 {
    // SAFETY: the standard asks for established descriptors, and for a value for each dimension of the source.
    unsafe {
        update(result, |view| {
            let source = View::read(source)?;
            view.section(&source, [lower, upper, strides].map(|values| optional(values, source.dims.len())))
        })
    }
}

#[unsafe(export_name = "CFI_select_part")]
unsafe extern "C" fn select_part(
    result: *mut CDescriptor,
    source: *const CDescriptor,
    offset: i64,
    length: i64,
) -> i32 {
    let change = |view: &mut View, source: View| {
        require(view.attribute != ATTRIBUTE_ALLOCATABLE, INVALID_ATTRIBUTE)?;
        require(source.address != 0, ERROR_BASE_ADDR_NULL)?;
        require(source.dims.len() == view.dims.len(), INVALID_RANK)?;
        if view.has_length() {
            view.element_bytes = length;
        }
        require(offset >= 0 && offset + view.element_bytes <= source.element_bytes, ERROR_OUT_OF_BOUNDS)?;
        (view.address, view.dims) = (source.address + offset as usize, source.dims);
        Ok(())
    };
    // SAFETY: the standard asks for established descriptors.
    unsafe { update(result, |view| change(view, View::read(source)?)) }
}

#[unsafe(export_name = "CFI_setpointer")]
unsafe extern "C" fn set_pointer(result: *mut CDescriptor, source: *const CDescriptor, lower: *const i64) -> i32 {
    let change = |view: &mut View, source: Option<View>, lower: Option<&[i64]>| {
        require(view.attribute == ATTRIBUTE_POINTER, INVALID_ATTRIBUTE)?;
        let Some(source) = source else {
            view.address = 0;
            return Ok(());
        };
        require(source.address != 0 || source.attribute == ATTRIBUTE_POINTER, ERROR_BASE_ADDR_NULL)?;
        require(source.dims.last().is_none_or(|last| last.extent != -1), INVALID_EXTENT)?;
        require(view.element_bytes == source.element_bytes, INVALID_ELEM_LEN)?;
        require(view.dims.len() == source.dims.len(), INVALID_RANK)?;
        require(view.ty == source.ty, INVALID_TYPE)?;
        (view.address, view.dims) = (source.address, source.dims);
        view.dims.iter_mut().zip(lower.unwrap_or(&[])).for_each(|(dim, &lower)| dim.lower = lower);
        Ok(())
    };
    // SAFETY: the standard asks for established descriptors, and for a bound for each dimension.
    unsafe { update(result, |view| change(view, View::read(source).ok(), optional(lower, view.dims.len()))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_stride_drops_a_dimension_and_bounds_are_checked() {
        let dims = [3, 4].map(|extent| CDimension { lower: 1, extent, stride: 0 }).to_vec();
        let mut matrix = View { address: 1000, element_bytes: 8, dims, ..View::default() };
        matrix.pack();
        let mut row = View { element_bytes: 8, dims: vec![CDimension::default()], ..View::default() };
        assert_eq!(row.section(&matrix, [Some(&[2, 1]), Some(&[2, 4]), Some(&[0, 2])]), Ok(()));
        assert_eq!((row.address, row.dims[0]), (1008, CDimension { lower: 0, extent: 2, stride: 48 }));
        assert!(matrix.is_contiguous() && !row.is_contiguous());
        assert_eq!(row.section(&matrix, [Some(&[4, 1]), Some(&[4, 4]), Some(&[0, 1])]), Err(ERROR_OUT_OF_BOUNDS));
    }
}
