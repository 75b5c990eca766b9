include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    #[applies(packages(pacing, start_time))]
    #[by_hand(packages(pacing))]
    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        elsewhere()
    }
}
