//! The standard library as the runtime sees it in the model. Every atomic operation is a point where shuttle may switch
//! threads. Operations take effect in the order that they run, so weaker memory orders are not modelled.

pub mod schedule;

pub use model_thread_local as thread_local;
pub use std::*;

pub mod prelude {
    pub mod rust_2024 {
        pub use crate::model_thread_local as thread_local;
        pub use std::prelude::rust_2024::*;
    }
}

#[macro_export]
macro_rules! model_thread_local {
    ($($(#[$doc:meta])* $access:vis static $name:ident: $ty:ty = $value:expr);* $(;)?) => {
        $($(#[$doc])* $access static $name: $crate::thread::LocalKey<$ty> = $crate::thread::LocalKey(|| $value, 0);)*
    };
}

pub mod hint {
    pub use crate::schedule::poll as spin_loop;
    pub use std::hint::*;
}

pub mod sync {
    pub use shuttle::sync::{Condvar, Mutex, MutexGuard};
    pub use std::sync::*;

    pub mod atomic {
        use crate::schedule;
        pub use std::sync::atomic::{Ordering, compiler_fence, fence};

        macro_rules! atomics {
            ($($name:ident $(<$t:ident>)?: $value:ty),*) => {$(
                #[repr(transparent)]
                pub struct $name$(<$t>)?(std::sync::atomic::$name$(<$t>)?);

                impl$(<$t>)? $name$(<$t>)? {
                    pub const fn new(value: $value) -> Self {
                        Self(std::sync::atomic::$name::new(value))
                    }

                    pub fn into_inner(self) -> $value {
                        self.0.into_inner()
                    }

                    /// # Safety
                    /// As for the standard one.
                    pub unsafe fn from_ptr<'a>(pointer: *mut $value) -> &'a Self {
                        // SAFETY: the layouts are the same.
                        unsafe { &*pointer.cast() }
                    }

                    pub fn load(&self, order: Ordering) -> $value {
                        schedule::before_load();
                        self.0.load(order)
                    }
                }

                impl$(<$t>)? Default for $name$(<$t>)? {
                    fn default() -> Self {
                        Self(Default::default())
                    }
                }

                /// All other operations come through here.
                impl$(<$t>)? std::ops::Deref for $name$(<$t>)? {
                    type Target = std::sync::atomic::$name$(<$t>)?;

                    fn deref(&self) -> &Self::Target {
                        schedule::before_change();
                        &self.0
                    }
                }
            )*};
        }

        atomics!(AtomicBool: bool, AtomicPtr<T>: *mut T, AtomicIsize: isize, AtomicUsize: usize);
        atomics!(AtomicI8: i8, AtomicI16: i16, AtomicI32: i32, AtomicI64: i64);
        atomics!(AtomicU8: u8, AtomicU16: u16, AtomicU32: u32, AtomicU64: u64);
    }
}

pub mod thread {
    pub use shuttle::thread::{Builder, current, sleep, spawn, yield_now};
    use std::cell::{Cell, RefCell};
    use std::collections::HashMap;
    pub use std::thread::*;

    /// Enough for every thread to stay awake while it waits, and for wavefronts to use them all.
    pub fn available_parallelism() -> std::io::Result<std::num::NonZero<usize>> {
        Ok(3.try_into().expect("it is not zero"))
    }

    /// Makes the first value. The byte gives each key an address of its own.
    pub struct LocalKey<T>(pub fn() -> T, pub u8);

    impl<T> LocalKey<T> {
        fn own(&'static self) -> &'static T {
            shuttle::thread_local!(static VALUES: RefCell<HashMap<usize, *const ()>> = RefCell::default());
            let key = std::ptr::from_ref(self).addr();
            let value = VALUES.with(|values| values.borrow().get(&key).copied()).unwrap_or_else(|| {
                let value = Box::into_raw(Box::new(self.0())).cast_const().cast();
                VALUES.with(|values| values.borrow_mut().insert(key, value));
                value
            });
            // SAFETY: this key leaked a `T` there.
            unsafe { &*value.cast() }
        }

        pub fn with<R>(&'static self, look: impl FnOnce(&T) -> R) -> R {
            look(self.own())
        }

        pub fn try_with<R>(&'static self, look: impl FnOnce(&T) -> R) -> std::result::Result<R, AccessError> {
            Ok(self.with(look))
        }
    }

    impl<T> LocalKey<Cell<T>> {
        pub fn get(&'static self) -> T
        where
            T: Copy,
        {
            self.own().get()
        }

        pub fn take(&'static self) -> T
        where
            T: Default,
        {
            self.own().take()
        }

        pub fn set(&'static self, value: T) {
            self.own().set(value);
        }

        pub fn replace(&'static self, value: T) -> T {
            self.own().replace(value)
        }
    }

    impl<T> LocalKey<RefCell<T>> {
        pub fn with_borrow<R>(&'static self, look: impl FnOnce(&T) -> R) -> R {
            look(&self.own().borrow())
        }

        pub fn with_borrow_mut<R>(&'static self, change: impl FnOnce(&mut T) -> R) -> R {
            change(&mut self.own().borrow_mut())
        }
    }
}

pub mod time {
    pub use std::time::*;

    /// Time passes only when a thread looks at the clock.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Instant(Duration);

    impl Instant {
        pub fn now() -> Instant {
            Instant(crate::schedule::tick())
        }

        pub fn elapsed(&self) -> Duration {
            Instant::now() - *self
        }
    }

    impl std::ops::Sub for Instant {
        type Output = Duration;

        fn sub(self, earlier: Instant) -> Duration {
            self.0.saturating_sub(earlier.0)
        }
    }
}
