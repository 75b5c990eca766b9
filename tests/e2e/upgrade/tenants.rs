//! Equal account ids of two tenants never meet.

use adcp::prelude::*;
use adcp::server::{ApiKeys, Spawned};
use adcp::store::Store;
use adcp_tests::net;
use serde_json::{Value, json};

/// Keeps property lists in the server's store. Every account is `1001`, and its operator names its tenant.
struct Lists {
    has_tenants: bool,
}

#[adcp::platform]
impl Platform for Lists {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let account = Account::new("1001", Mode::Live, ());
        Ok(match key {
            _ if !self.has_tenants => account,
            Some(AccountKey::Natural(key)) => account.with_tenant(&key.operator),
            _ => account.with_tenant(who.name()),
        })
    }
}

#[adcp::platform]
impl PropertyLists for Lists {
    async fn create_property_list(
        &self,
        req: CreatePropertyListRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreatePropertyList> {
        assert_eq!(cx.holder(), "1001");
        cx.records("list").put(&req.name, &req.name).await?;
        done(CreatePropertyListResponse::new(PropertyList::new(&req.name, &req.name), "token"))
    }

    async fn list_property_lists(
        &self,
        _: ListPropertyListsRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListPropertyLists> {
        let names = cx.records::<String>("list").all().await?;
        done(ListPropertyListsResponse::new(names.iter().map(|name| PropertyList::new(name, name))))
    }
}

fn server(store: &Store, has_tenants: bool) -> Server<Lists> {
    let keys =
        ["ann", "bob"].iter().fold(ApiKeys::new(), |keys, name| keys.key(name, Caller::new(*name)));
    Server::new(Lists { has_tenants }, keys)
        .live("https://lists.example", Live::secret("unused"))
        .store(store.clone())
}

async fn rpc(agent: &Spawned, bearer: &str, method: &str, params: Value) -> Value {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let response = net::http().post(agent.url()).bearer_auth(bearer).json(&body).send().await;
    response.unwrap().json::<Value>().await.unwrap()["result"].take()
}

pub async fn call(agent: &Spawned, bearer: &str, tool: &str, arguments: Value) -> Value {
    let params = json!({ "name": tool, "arguments": arguments });
    rpc(agent, bearer, "tools/call", params).await["structuredContent"].take()
}

fn account(tenant: &str) -> Value {
    json!({ "brand": { "domain": "brand.example" }, "operator": format!("{tenant}.example") })
}

async fn create(agent: &Spawned, caller: &str, tenant: &str, name: &str, key: u8) -> Value {
    let request = json!({ "account": account(tenant), "name": name, "idempotency_key": format!("key-{key:032}") });
    call(agent, caller, "create_property_list", request).await
}

async fn names(agent: &Spawned, caller: &str, tenant: &str) -> Vec<String> {
    let listed =
        call(agent, caller, "list_property_lists", json!({ "account": account(tenant) })).await;
    let lists = listed["lists"].as_array().unwrap_or_else(|| panic!("{listed}"));
    lists.iter().map(|list| list["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn one_caller_reaches_two_tenants_that_share_nothing() {
    let agent = server(&Store::memory(), true).spawn().await.unwrap();
    for tenant in ["north", "south"] {
        let made = create(&agent, "ann", tenant, tenant, 1).await;
        assert_eq!(made["list"]["name"], tenant, "one key serves in each tenant: {made}");
    }
    assert_eq!(names(&agent, "ann", "north").await, ["north"]);
    assert_eq!(names(&agent, "ann", "south").await, ["south"]);
    assert_eq!(
        names(&agent, "bob", "north").await,
        ["north"],
        "a tenant's callers share its account"
    );

    let listed = call(&agent, "ann", "list_accounts", json!({})).await;
    let accounts = listed["accounts"].as_array().unwrap_or_else(|| panic!("{listed}"));
    let operators: Vec<_> =
        accounts.iter().filter_map(|account| account["operator"].as_str()).collect();
    assert_eq!(operators, ["north.example", "south.example"], "{listed}");
    assert!(accounts.iter().all(|account| account["account_id"] == "1001"), "{listed}");
}

#[tokio::test]
async fn an_id_that_two_tenants_gave_one_caller_needs_its_account() {
    let agent = server(&Store::memory(), true).spawn().await.unwrap();
    create(&agent, "ann", "north", "same", 1).await;
    create(&agent, "ann", "south", "same", 1).await;
    let asked = call(&agent, "ann", "list_property_lists", json!({ "list_id": "same" })).await;
    assert_eq!(asked["adcp_error"]["code"], "ACCOUNT_AMBIGUOUS", "{asked}");
}

#[tokio::test]
async fn records_from_before_there_were_tenants_go_to_the_one_that_made_them() {
    let store = Store::memory();
    create(&server(&store, false).spawn().await.unwrap(), "ann", "north", "old", 1).await;

    let agent = server(&store, true).spawn().await.unwrap();
    assert!(names(&agent, "bob", "south").await.is_empty());
    assert!(names(&agent, "ann", "south").await.is_empty());
    assert_eq!(names(&agent, "bob", "north").await, ["old"]);
    assert_eq!(create(&agent, "ann", "north", "old", 1).await["replayed"], true);
    assert_eq!(create(&agent, "ann", "south", "new", 1).await["list"]["name"], "new");
}

#[tokio::test]
async fn a_record_that_nothing_attributes_waits_for_the_operator() {
    let store = Store::memory();
    let before = server(&store, false).spawn().await.unwrap();
    create(&before, "ann", "north", "anns", 1).await;
    create(&before, "bob", "south", "bobs", 1).await;
    create(&before, "ann", "north", "both", 2).await;
    create(&before, "bob", "south", "both", 2).await;

    let agent = server(&store, true).spawn().await.unwrap();
    assert_eq!(names(&agent, "ann", "north").await, ["anns"]);
    assert_eq!(names(&agent, "bob", "south").await, ["bobs"]);

    let agent = server(&store, true).heir("1001", "south.example").spawn().await.unwrap();
    assert_eq!(names(&agent, "ann", "north").await, ["anns"]);
    assert_eq!(names(&agent, "bob", "south").await, ["bobs", "both"]);
}

#[tokio::test]
async fn a_field_that_would_be_refused_is_not_in_the_tools_schema() {
    let agent = server(&Store::memory(), true).spawn().await.unwrap();
    let tools = rpc(&agent, "ann", "tools/list", json!({})).await;
    let tool = tools["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "list_property_lists");
    let fields = &tool.unwrap()["inputSchema"]["properties"];
    assert!(
        fields.get("pagination").is_some() && fields.get("name_contains").is_none(),
        "{fields}"
    );

    let refused = call(&agent, "ann", "list_property_lists", json!({ "name_contains": "x" })).await;
    assert_eq!(refused["adcp_error"]["code"], "UNSUPPORTED_FEATURE", "{refused}");
    assert_eq!(refused["adcp_error"]["field"], "name_contains");
}
