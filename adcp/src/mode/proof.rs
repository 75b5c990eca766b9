//! Modes as types, and resources that open only in one of them.

use std::fmt;
use std::marker::PhantomData;

use super::Mode;

mod sealed {
    pub trait Sealed {}
}

/// A mode as a type: [`Live`], [`Sandbox`] or [`Mock`].
pub trait ModeTag: sealed::Sealed + Send + Sync + 'static {
    /// The mode that this type stands for.
    const MODE: Mode;
}

macro_rules! tags {
    ($($Tag:ident)*) => {$(
        #[doc = concat!("[`Mode::", stringify!($Tag), "`] as a type. It has no values, so it proves nothing by itself.")]
        #[derive(Debug)]
        pub enum $Tag {}

        impl sealed::Sealed for $Tag {}

        impl ModeTag for $Tag {
            const MODE: Mode = Mode::$Tag;
        }
    )*};
}

tags!(Live Sandbox Mock);

/// Evidence that the request being served is in mode `M`. Only a context gives one, and it ends with that context.
#[derive(Debug)]
pub struct Proof<'cx, M> {
    request: PhantomData<&'cx M>,
}

impl<M: ModeTag> Proof<'_, M> {
    #[cfg(feature = "server")]
    pub(crate) fn of(mode: Mode) -> Option<Self> {
        (mode == M::MODE).then_some(Proof { request: PhantomData })
    }
}

impl<M> Clone for Proof<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Proof<'_, M> {}

impl<M> sealed::Sealed for Proof<'_, M> {}

/// A resource, such as a billing system, that only a request in mode `M` can reach.
pub struct Gated<M, T> {
    resource: T,
    mode: PhantomData<M>,
}

impl<M: ModeTag, T> Gated<M, T> {
    /// Puts `resource` behind the gate.
    pub const fn new(resource: T) -> Self {
        Gated { resource, mode: PhantomData }
    }
}

// Each mode has a trait of its own, so that the compiler's message can name the mode as an adopter writes it.
macro_rules! gates {
    ($($Tag:ident $ProofOf:ident $message:literal $note:literal)*) => {$(
        #[doc = concat!("A [`Proof`] of [`", stringify!($Tag), "`] mode that lasts for `'a`.")]
        #[diagnostic::on_unimplemented(message = $message, label = "not that proof", note = $note)]
        pub trait $ProofOf<'a>: sealed::Sealed {}

        #[diagnostic::do_not_recommend]
        impl<'a, 'cx: 'a> $ProofOf<'a> for Proof<'cx, $Tag> {}

        impl<T> Gated<$Tag, T> {
            /// The resource, for as long as the proof lasts.
            pub fn open<'a>(&'a self, _proof: impl $ProofOf<'a>) -> &'a T {
                &self.resource
            }
        }
    )*};
}

gates! {
    Live ProofOfLive "this needs proof of `Live` mode" "get one from `cx.live()`"
    Sandbox ProofOfSandbox "this needs proof of `Sandbox` mode" "get one from `cx.sandbox()`"
    Mock ProofOfMock "this needs proof of `Mock` mode" "get one from `cx.mock()`"
}

impl<M: ModeTag, T> fmt::Debug for Gated<M, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gated<{}>", M::MODE)
    }
}
