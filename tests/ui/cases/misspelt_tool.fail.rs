include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    async fn get_product(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        elsewhere()
    }
}
