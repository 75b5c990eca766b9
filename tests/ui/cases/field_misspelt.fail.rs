include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    #[applies(pacing, daily_budget_capp)]
    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        elsewhere()
    }
}
