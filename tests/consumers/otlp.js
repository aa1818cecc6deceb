// Usage: node otlp.js FILE
// Takes OTLP JSON through OpenTelemetry's protobuf definitions, and prints a line for each span:
// the names of its ancestors and itself, then its duration in nanoseconds.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import root from "@opentelemetry/otlp-proto-exporter-base/build/src/generated/root.js";

const Request = root.opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest;

// OTLP writes ids in hexadecimal, where protobuf's own JSON has base64.
const ID_DIGITS = new Map(Object.entries({ traceId: 32, spanId: 16, parentSpanId: 16 }));
const written = JSON.parse(readFileSync(process.argv[2], "utf8"), (key, value) => {
    if (!ID_DIGITS.has(key)) return value;
    assert.match(value, new RegExp(`^(?!0+$)[0-9a-f]{${ID_DIGITS.get(key)}}$`));
    return Buffer.from(value, "hex").toString("base64");
});

// A field that the definitions lack, or one of a wrong type, does not survive the wire.
const wire = Request.encode(Request.fromObject(written)).finish();
const read = Request.toObject(Request.decode(wire), { longs: String, bytes: String });
assert.deepEqual(read, written);

const spans = read.resourceSpans[0].scopeSpans[0].spans;
const byId = new Map(spans.map((span) => [span.spanId, span]));
assert.equal(byId.size, spans.length);
const path = (span) =>
    (span.parentSpanId ? `${path(byId.get(span.parentSpanId))} > ` : "") + span.name;
for (const span of spans)
    console.log(`${path(span)} ${BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)}`);
