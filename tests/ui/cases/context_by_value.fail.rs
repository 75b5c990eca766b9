include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    async fn get_products(&self, _: GetProductsRequest, _: Ctx<Self>) -> Reply<GetProducts> {
        elsewhere()
    }
}
