// @ts-check
// Runs one storyboard on a seller and a governance agent with the official runner, and writes each step's verdict.
//
// It goes a step at a time, and sends each request as the storyboard has it. In a whole run the runner adds fields
// to a request after its approval, which the approval then rightly does not cover.

import { writeFileSync } from "node:fs";
import { loadStoryboardFile, runStoryboard, runStoryboardStep } from "@adcp/sdk/testing";

/**
 * @type {{ file: string, report: string, bearer: string, seller: string, governor: string,
 *   addresses: Record<string, string>, schemaRoot: string, adcpVersion: string }}
 */
const { file, report, bearer, seller, governor, addresses, schemaRoot, adcpVersion } = JSON.parse(process.argv[2]);
/** @type {import("@adcp/sdk/testing").StoryboardRunOptions} */
const options = { protocol: "mcp", auth: { type: "bearer", token: bearer }, allow_http: true, schemaRoot, adcpVersion };
// The runner compares a claim's list of modes for equality, so it would skip a seller that claims both modes.
const { requires_capability, requires, required_tools, fixtures, ...storyboard } = loadStoryboardFile(file);

// The seller's products are seeded by a run of their own. The storyboard itself syncs its plan.
if (fixtures?.products) {
  const { products, pricing_options } = fixtures;
  const phases = [{ id: "seed", title: "Seed", steps: [{ id: "seed", title: "Seed", task: "get_adcp_capabilities" }] }];
  const seeded = await runStoryboard(seller, { ...storyboard, fixtures: { products, pricing_options }, phases }, options);
  if (!seeded.overall_passed) throw new Error(`the products were not seeded: ${JSON.stringify(seeded.phases)}`);
}

const GOVERNORS_TOOLS = /^(sync_plans|check_governance|report_plan_|get_plan_|get_adcp_capabilities)/;
/** @type {Record<string, unknown>} */
let context = addresses;
const verdicts = [];
for (const step of storyboard.phases.flatMap(phase => phase.steps)) {
  const isGovernors = step.agent ? step.agent === "governance" : GOVERNORS_TOOLS.test(step.task);
  const result = await runStoryboardStep(isGovernors ? governor : seller, storyboard, step.id, {
    ...options,
    context,
    request: step.sample_request,
    versionEnvelope: isGovernors ? undefined : "none",
  });
  // A value is replaced only by a step that captures it. The runner would also take the last `outcome_id` that it saw.
  const captured = (step.context_outputs ?? []).map(output => output.key);
  const kept = Object.entries(context).filter(([key]) => !captured.includes(key));
  context = Object.assign(result.context, Object.fromEntries(kept));
  const faults = result.validations.filter(check => !check.passed).map(check => check.error);
  verdicts.push({
    name: `${storyboard.id}:${step.id}`,
    passed: result.passed && !result.skipped,
    detail: JSON.stringify([result.skip, result.error, faults]),
  });
}
writeFileSync(report, JSON.stringify(verdicts));
process.exit(0);
