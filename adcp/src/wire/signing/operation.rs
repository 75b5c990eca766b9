//! Finds what a request asks for, which decides whether it must be signed.

use adcp_types::json::{Kind, Node};

use super::Failure::{self, BodyMalformed};

/// What a request asks for. A server must dispatch exactly this.
#[derive(Clone, Copy, Default)]
pub struct Operation<'a> {
    /// The JSON-RPC method, if the request has that envelope.
    pub method: Option<&'a str>,
    /// The AdCP operation: MCP's tool or A2A's skill.
    pub name: Option<&'a str>,
    /// The operation's arguments.
    pub input: Option<Node<'a>>,
}

impl<'a> Operation<'a> {
    /// The operation of a JSON-RPC request, over MCP or A2A.
    ///
    /// It fails with [`Failure::BodyMalformed`] wherever two readers could find different ones: a
    /// batch, several data parts, or a member that differs from a known one only by case.
    pub fn of_json_rpc(request: Node<'a>) -> Result<Self, Failure> {
        let method = text(request, "method")?;
        let params = member(request, "params")?;
        let operation = match method {
            "tools/call" => {
                let params = params.ok_or(BodyMalformed)?;
                let (name, input) = (text(params, "name")?, member(params, "arguments")?);
                Operation { method: None, name: Some(name), input }
            }
            "SendMessage" | "SendStreamingMessage" | "message/send" | "message/stream" => {
                Self::of_a2a(params.ok_or(BodyMalformed)?)?
            }
            _ => Operation::default(),
        };
        Ok(Operation { method: Some(method), ..operation })
    }

    /// The operation of an A2A send request: JSON-RPC's `params`, or the HTTP+JSON binding's body.
    pub fn of_a2a(request: Node<'a>) -> Result<Self, Failure> {
        let message = member(request, "message")?.ok_or(BodyMalformed)?;
        let mut invocation = None;
        for part in member(message, "parts")?.ok_or(BodyMalformed)?.items() {
            for file in ["file", "url", "raw"] {
                member(part, file)?.map_or(Ok(()), |_| Err(BodyMalformed))?;
            }
            let kind = match (member(part, "text")?, member(part, "data")?) {
                (Some(_), None) => "text",
                (None, Some(data)) if invocation.replace(data).is_none() => "data",
                _ => return Err(BodyMalformed),
            };
            if member(part, "kind")?.is_some_and(|declared| declared.as_str() != Some(kind)) {
                return Err(BodyMalformed);
            }
        }
        let data = invocation.ok_or(BodyMalformed)?;
        let input = member(data, "input")?.filter(|input| !input.is_null());
        let input = input.or(member(data, "parameters")?);
        Ok(Operation { method: None, name: Some(text(data, "skill")?), input })
    }

    /// Whether it registers a webhook with an `authentication` block. Whoever can add or strip that
    /// block chooses how webhooks are authenticated, so such a request must be signed.
    pub fn registers_credentials(&self) -> bool {
        let has_block =
            |config: Node<'_>| config.get("authentication").is_some_and(|block| !block.is_null());
        let lists_one = |owner: Node<'_>| {
            owner
                .get(field!(SyncAgentNotificationConfigsRequest.notification_configs))
                .is_some_and(|configs| configs.items().any(has_block))
        };
        self.input.is_some_and(|input| {
            input.get(field!(SyncAccountsRequest.push_notification_config)).is_some_and(has_block)
                || lists_one(input)
                || input.get("configuration").is_some_and(lists_one)
                || input.get("accounts").is_some_and(|accounts| accounts.items().any(lists_one))
        })
    }
}

fn member<'a>(object: Node<'a>, name: &str) -> Result<Option<Node<'a>>, Failure> {
    if object.kind() != Kind::Object
        || object.entries().any(|(key, _)| key != name && key.eq_ignore_ascii_case(name))
    {
        return Err(BodyMalformed);
    }
    Ok(object.get(name))
}

fn text<'a>(object: Node<'a>, name: &str) -> Result<&'a str, Failure> {
    member(object, name)?
        .and_then(|node| node.as_str())
        .filter(|text| !text.is_empty())
        .ok_or(BodyMalformed)
}
