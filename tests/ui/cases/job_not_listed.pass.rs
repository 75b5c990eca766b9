include!("../support.rs");

struct Other;

#[adcp::platform(jobs(Approval))]
impl Platform for Other {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        elsewhere()
    }
}

#[adcp::platform]
impl Resume<Approval> for Other {
    async fn resume(&self, _: Approval, _: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        elsewhere()
    }
}

fn defer(job: Approval, cx: &Ctx<Other>) -> Reply<CreateMediaBuy> {
    cx.defer(job)
}
