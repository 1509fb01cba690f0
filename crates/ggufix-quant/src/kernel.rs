//! Runs a function of one block over many, with the instructions that the processor has.

use crate::lanes::{Lanes, Portable};

/// Which implementation of [`Lanes`] to use.
#[derive(Clone, Copy, PartialEq)]
pub enum Instructions {
    Best,
    #[cfg(test)]
    Portable,
}

/// A decoder or an encoder. The caller has checked that the lengths agree.
pub type Converter<From, To> = fn(Instructions, &[From], &mut [To]);

/// A conversion that is compiled once for each implementation of [`Lanes`].
///
/// Every function that takes a vector must be `#[inline(always)]`, and no closure may touch one. What is not inlined
/// into `run` is compiled without AVX2, which is correct but many times slower.
pub trait Kernel {
    type From;
    type To;

    fn run(lanes: impl Lanes, input: &[Self::From], output: &mut [Self::To]);
}

pub fn dispatch<K: Kernel>(instructions: Instructions, input: &[K::From], output: &mut [K::To]) {
    if instructions == Instructions::Best {
        #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
        if let Some(lanes) = crate::lanes::Native::detect() {
            return lanes.run::<K>(input, output);
        }
    }
    K::run(Portable, input, output);
}

/// The [`Converter`] with this body, which is generic over [`Lanes`] as a closure cannot be.
macro_rules! converter {
    (|$lanes:ident, $input:ident: &[$from:ty], $output:ident: &mut [$to:ty]| $body:expr) => {{
        struct This;
        impl $crate::kernel::Kernel for This {
            type From = $from;
            type To = $to;

            #[inline(always)]
            fn run($lanes: impl $crate::lanes::Lanes, $input: &[$from], $output: &mut [$to]) {
                $body
            }
        }
        $crate::kernel::dispatch::<This>
    }};
}
pub(crate) use converter;

/// The few items that follow the last whole step, filled up with zeros.
pub fn padded<T: Copy + Default, const N: usize>(rest: &[T]) -> [T; N] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or_default())
}
