//! The machine's registers, and the virtual ones that stand for them until allocation.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    General,
    /// Holds scalar floats, vectors, and AVX2's masks.
    Vector,
    /// AVX-512's `k` registers.
    Mask,
}

impl Class {
    pub const ALL: [Class; 3] = [Class::General, Class::Vector, Class::Mask];

    /// The registers that may be allocated: not `rsp`, `rbp` or `k0`.
    pub fn registers(self, has_avx512: bool) -> Registers {
        Registers(match (self, has_avx512) {
            (Class::General, _) => 0xffcf,
            (Class::Vector, false) => 0xffff << FIRST_VECTOR,
            (Class::Vector, true) => 0xffff_ffff << FIRST_VECTOR,
            (Class::Mask, false) => 0,
            (Class::Mask, true) => 0xfe << FIRST_MASK,
        })
    }
}

/// Defined once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Virtual {
    pub number: u32,
    pub class: Class,
}

impl Virtual {
    pub fn index(self) -> usize {
        self.number as usize
    }
}

const FIRST_VECTOR: u8 = 16;
const FIRST_MASK: u8 = 48;

/// Counts through the classes in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Physical(u8);

pub const RAX: Physical = Physical(0);
pub const RDX: Physical = Physical(2);
pub const R11: Physical = Physical(11);
pub const ARGUMENTS: [Physical; 6] = [Physical(7), Physical(6), RDX, Physical(1), Physical(8), Physical(9)];
/// `rbx`, and `r12` to `r15`.
pub const CALLEE_SAVED: Registers = Registers(0xf008);

impl Physical {
    pub const COUNT: usize = 56;

    pub fn vector(number: u8) -> Physical {
        Physical(FIRST_VECTOR + number)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn class(self) -> Class {
        match self.0 {
            ..FIRST_VECTOR => Class::General,
            FIRST_VECTOR..FIRST_MASK => Class::Vector,
            FIRST_MASK.. => Class::Mask,
        }
    }

    /// As instructions encode it.
    pub fn number(self) -> u8 {
        self.0 - [0, FIRST_VECTOR, FIRST_MASK][self.class() as usize]
    }
}

/// A set of physical registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(u64);

impl Registers {
    pub const NONE: Registers = Registers(0);

    pub fn contains(self, register: Physical) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    pub fn set(&mut self, register: Physical, is_member: bool) {
        self.0 = self.0 & !(1 << register.0) | u64::from(is_member) << register.0;
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Physical> {
        (self.0 != 0).then(|| Physical(self.0.trailing_zeros() as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Physical> {
        std::iter::from_fn(move || self.first().inspect(|&first| self.set(first, false)))
    }

    /// Those that are also in `preferred`, unless there are none.
    pub fn preferring(self, preferred: Registers) -> Registers {
        if self & preferred == Registers::NONE { self } else { self & preferred }
    }
}

impl FromIterator<Physical> for Registers {
    fn from_iter<T: IntoIterator<Item = Physical>>(registers: T) -> Registers {
        Registers(registers.into_iter().fold(0, |bits, register| bits | 1 << register.0))
    }
}

impl std::ops::BitAnd for Registers {
    type Output = Registers;
    fn bitand(self, other: Registers) -> Registers {
        Registers(self.0 & other.0)
    }
}

impl std::ops::BitOr for Registers {
    type Output = Registers;
    fn bitor(self, other: Registers) -> Registers {
        Registers(self.0 | other.0)
    }
}

impl std::ops::Not for Registers {
    type Output = Registers;
    fn not(self) -> Registers {
        Registers(!self.0)
    }
}
