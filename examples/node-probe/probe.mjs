// A probe built from inference.proto alone: Zeek's JSON conn log in, one verdict a line out.
//
//   FLOWSIFT_TOKEN=... node probe.mjs HOST:PORT MODEL < conn.log

import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const NUMBERS = ["id.resp_p", "duration", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"];
const CATEGORIES = ["proto", "service", "conn_state", "history"];
const CONTEXT = ["ts", "id.orig_h", "id.orig_p", "id.resp_h"];
// These keep the flows apart from those of `flowsift probe`, which derives further features.
const ORIGIN = { exporter: "zeek", featureSet: "node-example-1" };
const BATCH = 500;
const WAIT_MS = 200;

const [address, model] = process.argv.slice(2);
if (!model || !process.env.FLOWSIFT_TOKEN) {
  console.error("usage: FLOWSIFT_TOKEN=... node probe.mjs HOST:PORT MODEL < conn.log");
  process.exit(2);
}

const proto =
  process.env.FLOWSIFT_PROTO ??
  fileURLToPath(new URL("../../protos/flowsift/v1/inference.proto", import.meta.url));
const { flowsift } = grpc.loadPackageDefinition(protoLoader.loadSync(proto, { defaults: true }));
const client = new flowsift.v1.InferenceService(address, grpc.credentials.createInsecure());
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${process.env.FLOWSIFT_TOKEN.trim()}`);

// Zeek leaves out unset keys, but a request must name every feature: null says "missing".
function struct(record, names) {
  const value = (v) =>
    v == null ? { nullValue: 0 } : typeof v === "number" ? { numberValue: v } : { stringValue: `${v}` };
  return { fields: Object.fromEntries(names.map((name) => [name, value(record[name])])) };
}

async function* batches(input) {
  const lines = createInterface({ input })[Symbol.asyncIterator]();
  let batch = [];
  for (let number = 1; ; number++) {
    const next = lines.next();
    // A quiet log must not hold back the flows that have come.
    let timer;
    const quiet = new Promise((resolve) => (timer = setTimeout(resolve, WAIT_MS)));
    const line = await Promise.race([next, quiet]);
    clearTimeout(timer);
    if (batch.length && (!line || line.done || batch.length === BATCH)) yield batch.splice(0);
    const { done, value } = await next;
    if (done) return;
    try {
      const record = JSON.parse(value);
      const features = struct(record, [...NUMBERS, ...CATEGORIES]);
      batch.push({ id: record.uid, features, context: struct(record, CONTEXT) });
    } catch (error) {
      console.error(`line ${number}: ${error.message}`);
    }
  }
}

const call = (method, request) => promisify(client[method].bind(client))(request, metadata);

try {
  const features = [
    ...NUMBERS.map((name) => ({ name, kind: "FEATURE_KIND_NUMBER" })),
    ...CATEGORIES.map((name) => ({ name, kind: "FEATURE_KIND_CATEGORY" })),
  ];
  await call("EnsureModel", { model, schema: { features, ...ORIGIN } });
  for await (const flows of batches(process.stdin)) {
    const { verdicts } = await call("Predict", { model, probe: "node-example", flows, ...ORIGIN });
    for (const { id, label, uncertainty, version, error } of verdicts) {
      console.log(JSON.stringify({ id, label: label || null, uncertainty, version, error: error || undefined }));
    }
  }
  client.close();
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exit(1);
}
