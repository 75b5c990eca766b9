use adcp::prelude::*;
use serde::{Deserialize, Serialize};

struct Billing;

struct MySeller {
    billing: Gated<Live, Billing>,
}

#[derive(Serialize, Deserialize)]
struct Approval {
    order: String,
}

#[adcp::platform(jobs(Approval))]
impl Platform for MySeller {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        elsewhere()
    }
}

#[adcp::platform]
impl Resume<Approval> for MySeller {
    async fn resume(&self, job: Approval, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        cx.defer(job)
    }
}

/// Stands for the code that a case is not about.
fn elsewhere<T>() -> Result<T> {
    Err(Error::account_not_found())
}

fn main() {}
