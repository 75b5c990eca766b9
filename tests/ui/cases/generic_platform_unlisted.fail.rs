include!("../support.rs");

struct Over<T>(T);

#[adcp::platform]
impl<T: Send + Sync + 'static> Platform for Over<T> {
    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        elsewhere()
    }
}

#[adcp::platform]
impl<T: Send + Sync + 'static> Sales for Over<T> {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        elsewhere()
    }
}
