// @ts-check
// Gives captured reporting webhooks to the official TypeScript client, and prints the number of each that reaches
// its delivery handler. The one argument is a JSON file with the secret and the messages.

import { readFileSync } from "node:fs";
import { SingleAgentClient } from "@adcp/sdk";

/** @type {{ secret: string, messages: { body: string, signature: string, timestamp: string }[] }} */
const { secret, messages } = JSON.parse(readFileSync(process.argv[2], "utf8"));

/** @type {(number | undefined)[]} */
const numbers = [];
const client = new SingleAgentClient(
  { id: "seller", name: "Seller", agent_uri: "https://seller.example/mcp", protocol: "mcp" },
  {
    webhookSecret: secret,
    handlers: { onMediaBuyDeliveryNotification: (report) => void numbers.push(report.sequence_number) },
  },
);
for (const { body, signature, timestamp } of messages) {
  const payload = JSON.parse(body);
  await client
    .handleWebhook(payload, "media_buy_delivery", payload.operation_id, signature, timestamp, body)
    .catch((error) => console.error(String(error)));
}
console.log(JSON.stringify(numbers));
