//! A trait for each domain of the protocol, made from the generated tool table.

use crate::domain::fields::Declaration;
use crate::types::{ErrorCode, for_each_tool};
use crate::{Error, Result};

/// Whether `name` is among the methods that an impl wrote. It is constant, so an unwritten tool costs no code.
const fn wrote(methods: &[&str], name: &str) -> bool {
    match methods {
        [] => false,
        [first, rest @ ..] => first.eq_ignore_ascii_case(name) || wrote(rest, name),
    }
}

/// The fields in the attributes of each of an impl's methods.
type Declarations = &'static [(&'static str, &'static [Declaration])];

fn declared(all: Declarations, method: &str) -> &'static [Declaration] {
    all.iter().find(|(name, _)| *name == method).map_or(&[], |(_, own)| own)
}

async fn unwritten<T>() -> Result<T> {
    Err(Error::new(ErrorCode::UnsupportedFeature, "this agent does not offer that tool"))
}

macro_rules! domain_trait {
    (Controller $($rest:tt)*) => {};
    ($Domain:ident $name:literal { $($Tool:ident $method:ident $Request:ident $summary:literal;)* }) => {
        #[doc = concat!("The tools of the `", $name, "` domain. The methods that an impl writes are the tools that it offers.")]
        pub trait $Domain: Platform {
            #[doc(hidden)]
            const ADD_THE_ADCP_PLATFORM_ATTRIBUTE: &'static [&'static str];

            #[doc(hidden)]
            const DECLARED_FIELDS: Declarations = &[];

            #[doc(hidden)]
            const METHODS_WITH_STEPS: &'static [&'static str] = &[];

            $(
                #[doc = $summary]
                fn $method(&self, request: types::$Request, cx: &Ctx<Self>) -> impl Future<Output = Reply<tools::$Tool>> + Send {
                    let _ = (request, cx);
                    unwritten()
                }
            )*
        }

        impl<P: $Domain> Domain<P> for super::domain::$Domain {
            fn add(routes: &mut Routes<P>) {
                $(if const { wrote(<P as $Domain>::ADD_THE_ADCP_PLATFORM_ATTRIBUTE, stringify!($method)) } {
                    let declared = declared(<P as $Domain>::DECLARED_FIELDS, stringify!($method));
                    let has_steps = wrote(<P as $Domain>::METHODS_WITH_STEPS, stringify!($method));
                    routes.tool::<tools::$Tool>(declared, has_steps, |platform, request, cx| {
                        start(request, |request| <P as $Domain>::$method(platform, request, cx))
                    });
                })*
            }
        }
    };
}

macro_rules! domains {
    ([] $($Domain:ident $name:literal { $($Tool:ident $method:ident $Request:ident $summary:literal;)* })*) => {
        /// A marker for each domain.
        #[allow(missing_docs)]
        pub mod domain {
            $(pub struct $Domain;)*
            pub struct Holds;
        }

        /// Each tool's marker under its method's name.
        #[allow(missing_docs, non_camel_case_types)]
        pub mod by_method {
            $($(pub type $method = crate::types::tools::$Tool;)*)*
        }

        pub(super) mod traits {
            use super::{Declarations, declared, unwritten, wrote};
            use crate::platform::routes::{Domain, Routes, start};
            use crate::platform::{Ctx, Platform, Reply};
            use crate::types::{self, tools};

            pub use super::controller::Controller;

            $(domain_trait!($Domain $name { $($Tool $method $Request $summary;)* });)*
        }
    };
}

for_each_tool!(domains []);

/// Adds to `$routes` each domain whose trait `Self` implements.
#[doc(hidden)]
#[macro_export]
macro_rules! __probe_domains {
    ([$routes:ident] $($Domain:ident $name:literal $tools:tt)*) => {{
        #[allow(unused_imports)]
        use $crate::platform::__private::{Absent as _, Probe, domain};
        $(Probe::<domain::$Domain, Self>(::core::marker::PhantomData).add_to($routes);)*
        Probe::<domain::Holds, Self>(::core::marker::PhantomData).add_to($routes);
    }};
}

mod controller {
    use crate::platform::routes::{Domain, Routes, start};
    use crate::platform::{Ctx, Platform, Reply, TestOnly};
    use crate::types::{ComplyTestControllerRequest, tools::ComplyTestController};

    /// Test-controller scenarios of your own. The SDK supplies the standard ones, so most agents need none.
    pub trait Controller: Platform {
        #[doc(hidden)]
        const ADD_THE_ADCP_PLATFORM_ATTRIBUTE: &'static [&'static str];

        /// The scenarios that the method handles. For one that the SDK handles too, yours runs first, and the
        /// SDK's follows if yours succeeded.
        const SCENARIOS: &'static [&'static str];

        /// Set this to turn the SDK's own scenarios off.
        const REPLACES_DEFAULTS: bool = false;

        /// Runs one of [`SCENARIOS`](Self::SCENARIOS) for an account that is known not to be live.
        fn comply_test_controller(
            &self,
            request: ComplyTestControllerRequest,
            cx: &Ctx<Self, TestOnly>,
        ) -> impl Future<Output = Reply<ComplyTestController>> + Send;
    }

    impl<P: Controller> Domain<P> for super::domain::Controller {
        fn add(routes: &mut Routes<P>) {
            (routes.scenarios, routes.replaces_scenarios) = (P::SCENARIOS, P::REPLACES_DEFAULTS);
            routes.tool::<ComplyTestController>(&[], false, |platform, request, cx| {
                start(request, async |request| {
                    let cx = cx.test_only().ok_or_else(|| {
                        crate::Error::internal("a live account reached the controller")
                    })?;
                    platform.comply_test_controller(request, &cx).await
                })
            });
        }
    }
}
