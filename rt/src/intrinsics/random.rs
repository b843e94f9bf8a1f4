//! Random numbers. After the same RANDOM_SEED(PUT=) or SRAND, the sequences are gfortran's.

use super::slice_mut;
use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// gfortran mixes these into a seed, so that small numbers still make a good state.
const SEED_MASK: [u64; 4] = [0xbd0c5b6e50c2df49, 0xd46061cd46e1df38, 0xbb4f4d4ed6103544, 0x114a583d0756ad39];

/// The xoshiro256** generator of Blackman and Vigna.
#[derive(Clone, Copy)]
struct Generator([u64; 4]);

impl Generator {
    fn unpredictable() -> Generator {
        let keys = RandomState::new();
        Generator(std::array::from_fn(|word| keys.hash_one(word)))
    }

    fn from_seed(seed: [u64; 4]) -> Generator {
        Generator(std::array::from_fn(|word| seed[word] ^ SEED_MASK[word]))
    }

    fn seed(self) -> [u64; 4] {
        Generator::from_seed(self.0).0
    }

    fn next(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17), (b ^ d).rotate_left(45)];
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// The state 2^128 steps on.
    fn jumped(mut self) -> Generator {
        const POLYNOMIAL: [u64; 4] = [0x180ec6d33cfd0aba, 0xd5a61266f0c9392c, 0xa9582618e03fc9aa, 0x39abdc4529b1661c];
        let mut sum = [0; 4];
        for bit in 0..256 {
            if POLYNOMIAL[bit / 64] >> (bit % 64) & 1 == 1 {
                sum = std::array::from_fn(|word| sum[word] ^ self.0[word]);
            }
            self.next();
        }
        Generator(sum)
    }

    fn real4(&mut self) -> f32 {
        (self.next() >> (64 - f32::MANTISSA_DIGITS)) as i32 as f32 * (f32::EPSILON / 2.0)
    }

    fn real8(&mut self) -> f64 {
        (self.next() >> (64 - f64::MANTISSA_DIGITS)) as i64 as f64 * (f64::EPSILON / 2.0)
    }

    /// The bits of a `REAL(16)`.
    fn real16(&mut self) -> u128 {
        const FRACTION_BITS: u32 = 112;
        const BIAS: u32 = 16383;
        let digits = (u128::from(self.next()) << 64 | u128::from(self.next())) >> (127 - FRACTION_BITS);
        let Some(top) = digits.checked_ilog2() else { return 0 };
        let fraction = (digits ^ 1 << top) << (FRACTION_BITS - top);
        u128::from(BIAS + top - FRACTION_BITS - 1) << FRACTION_BITS | fraction
    }
}

/// Where the next thread's sequence starts.
static NEXT_STREAM: Mutex<Option<Generator>> = Mutex::new(None);

thread_local! {
    /// It changes in place: wide loads of a copy would stall on the stores of the draw before.
    static OWN: RefCell<Generator> = const { RefCell::new(Generator([0; 4])) };
    static HAS_STREAM: Cell<bool> = const { Cell::new(false) };
}

/// Gives this thread the sequence that starts at `start`, or else the next unused one.
#[cold]
fn take_stream(start: Option<Generator>) {
    let mut next = NEXT_STREAM.lock().unwrap_or_else(PoisonError::into_inner);
    let own = start.or(*next).unwrap_or_else(Generator::unpredictable);
    *next = Some(own.jumped());
    OWN.with_borrow_mut(|generator| *generator = own);
    HAS_STREAM.set(true);
}

#[inline]
fn draw<T>(use_it: impl FnOnce(&mut Generator) -> T) -> T {
    if !HAS_STREAM.get() {
        take_stream(None);
    }
    OWN.with_borrow_mut(use_it)
}

/// A Fortran seed lists the state's integers from last to first.
fn reversed(mut words: [u64; 4], kind: i32) -> [u64; 4] {
    words.reverse();
    if kind == 8 { words } else { words.map(|word| word.rotate_left(32)) }
}

/// The state of Park and Miller's minimal standard generator.
static MINIMAL: AtomicU32 = AtomicU32::new(1);

fn seed_minimal(seed: i32) {
    MINIMAL.store(if seed == 0 { 123_459_876 } else { seed as u32 }, Relaxed);
}

/// A `flag` of 1 restarts the sequence, and any other but 0 is a new seed.
fn next_minimal(flag: i32) -> i32 {
    if flag != 0 {
        seed_minimal(if flag == 1 { 0 } else { flag });
    }
    let next = (MINIMAL.load(Relaxed) as i32 as u64).wrapping_mul(16807) % i32::MAX as u64;
    MINIMAL.store(next as u32, Relaxed);
    next as i32
}

entries! {
    fn random_real4() -> f32 {
        draw(Generator::real4)
    }

    fn random_real8() -> f64 {
        draw(Generator::real8)
    }

    fn random_fill(to: *mut u8, count: i64, kind: i32) {
        // SAFETY: compiled code passes `count` reals of this kind.
        let bytes = unsafe { slice_mut(to, count * i64::from(kind)) };
        let mut generator = draw(|own| *own);
        match kind {
            4 => bytes.as_chunks_mut().0.fill_with(|| generator.real4().to_ne_bytes()),
            8 => bytes.as_chunks_mut().0.fill_with(|| generator.real8().to_ne_bytes()),
            _ => bytes.as_chunks_mut().0.fill_with(|| generator.real16().to_ne_bytes()),
        }
        draw(|own| *own = generator);
    }

    fn random_put(seed: *const u8, kind: i32) {
        // SAFETY: compiled code passes a whole seed.
        let seed = unsafe { seed.cast::<[u64; 4]>().read_unaligned() };
        take_stream(Some(Generator::from_seed(reversed(seed, kind))));
    }

    fn random_get(seed: *mut u8, kind: i32) {
        let words = reversed(draw(|generator| generator.seed()), kind);
        // SAFETY: compiled code passes room for a whole seed.
        unsafe { seed.cast::<[u64; 4]>().write_unaligned(words) };
    }

    fn random_init(repeatable: i32) {
        take_stream(Some(if repeatable != 0 { Generator::from_seed([0; 4]) } else { Generator::unpredictable() }));
    }

    fn rand(flag: i32) -> f32 {
        const KEPT_BITS: u32 = 22;
        ((next_minimal(flag) - 1) >> (31 - KEPT_BITS)) as f32 / (1 << KEPT_BITS) as f32
    }

    fn irand(flag: i32) -> i32 {
        next_minimal(flag)
    }

    fn srand(seed: i32) {
        seed_minimal(seed);
    }
}
