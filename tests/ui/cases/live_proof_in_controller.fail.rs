include!("../support.rs");

#[adcp::platform]
impl Controller for MySeller {
    const SCENARIOS: &'static [&'static str] = &["reset"];

    async fn comply_test_controller(
        &self,
        _: ComplyTestControllerRequest,
        cx: &Ctx<Self, TestOnly>,
    ) -> Reply<ComplyTestController> {
        let _proof = cx.live();
        elsewhere()
    }
}
