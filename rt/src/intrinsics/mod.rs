//! The intrinsic procedures that compiled code does not expand in line.

/// Defines entry points that `farro_abi::intrinsics` declares. A parameter list may pair an address with its length:
/// `name: Text` is a string to read, and `name: Buffer` is one to write.
macro_rules! entries {
    ($(fn $name:ident($($params:tt)*) $(-> $result:ty)? $body:block)*) => {
        $(entries!(@munch $name ($($result)?) $body [] [] $($params)*,);)*
    };
    (@munch $name:ident $result:tt $body:block [$($raw:tt)*] [$($setup:tt)*] $param:ident: Text, $($rest:tt)*) => {
        entries!(@munch $name $result $body [$($raw)* address: *const u8, length: i64,]
            // SAFETY: compiled code passes a string's own address and length.
            [$($setup)* let $param = unsafe { crate::intrinsics::slice(address, length) };] $($rest)*);
    };
    (@munch $name:ident $result:tt $body:block [$($raw:tt)*] [$($setup:tt)*] $param:ident: Buffer, $($rest:tt)*) => {
        entries!(@munch $name $result $body [$($raw)* address: *mut u8, length: i64,]
            // SAFETY: compiled code passes a variable's own address and length.
            [$($setup)* let $param = unsafe { crate::intrinsics::slice_mut(address, length) };] $($rest)*);
    };
    (@munch $name:ident $result:tt $body:block [$($raw:tt)*] $setup:tt $param:ident: $ty:ty, $($rest:tt)*) => {
        entries!(@munch $name $result $body [$($raw)* $param: $ty,] $setup $($rest)*);
    };
    (@munch $name:ident ($($result:ty)?) $body:block [$($raw:tt)*] [$($setup:tt)*] $(,)*) => {
        const _: farro_abi::intrinsics::$name::Signature = {
            #[unsafe(export_name = concat!("farro_", stringify!($name)))]
            unsafe extern "C" fn entry($($raw)*) $(-> $result)? {
                $($setup)*
                $body
            }
            entry
        };
    };
}

mod complex;
mod files;
mod ieee;
mod packing;
mod process;
mod random;
pub mod text;
mod time;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// # Safety
/// Unless `length` is 0 or less, `address` leads to that many values, which outlive the slice.
pub unsafe fn slice<'a, T>(address: *const T, length: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length > 0 { unsafe { std::slice::from_raw_parts(address, length as usize) } } else { &[] }
}

/// # Safety
/// As for [`slice`], and nothing else uses the values meanwhile.
unsafe fn slice_mut<'a, T>(address: *mut T, length: i64) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    if length > 0 { unsafe { std::slice::from_raw_parts_mut(address, length as usize) } } else { &mut [] }
}

/// Assigns as Fortran does: cut, or padded with blanks.
fn assign(to: &mut [u8], from: &[u8]) {
    let (kept, padding) = to.split_at_mut(to.len().min(from.len()));
    kept.copy_from_slice(&from[..kept.len()]);
    padding.fill(b' ');
}

/// A string as a name for the operating system: without trailing blanks, and ending at any zero byte.
fn os_name(name: &[u8]) -> &OsStr {
    let name = &name[..text::len_trim(name)];
    OsStr::from_bytes(name.split(|&byte| byte == 0).next().unwrap_or(name))
}
