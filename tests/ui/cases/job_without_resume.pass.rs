include!("../support.rs");

#[derive(Serialize, Deserialize)]
struct Review;

struct Other;

#[adcp::platform]
impl Platform for Other {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        elsewhere()
    }
}
