// Usage: node perfetto.js ENGINE TRACE QUERY...
// Loads TRACE into Perfetto's trace processor and prints the one text column of each QUERY.
// ENGINE is a folder of Perfetto's web interface, which holds the processor as WebAssembly.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import protobuf from "protobufjs";

const [engine, trace, ...queries] = process.argv.slice(2);

// The part of trace_processor.proto that this needs.
const Stream = protobuf
    .parse(
        `message Stream { repeated Rpc msg = 1; }
         message Rpc {
             optional int32 request = 2;
             optional bytes append_trace_data = 101;
             optional Query query_args = 103;
             optional Result append_result = 201;
             optional Result query_result = 203;
         }
         message Query { optional string sql_query = 1; }
         message Result { optional string error = 2; repeated Batch batch = 3; }
         message Batch { optional string string_cells = 5; }`,
    )
    .root.lookupType("Stream");
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

// The engine expects to be a web worker.
Object.assign(globalThis, {
    self: { location: { href: "" } },
    importScripts() {},
    XMLHttpRequest: class {
        response = readFileSync(join(engine, "trace_processor.wasm"));
        open() {}
        send() {}
    },
});
runInThisContext(readFileSync(join(engine, "engine_bundle.js"), "utf8"));
await new Promise(setImmediate);

const replies = [];
const port = { postMessage: (bytes) => replies.push(bytes) };
globalThis.self.onmessage({ data: port });

function call(request) {
    port.onmessage({ data: Stream.encode({ msg: [request] }).finish() });
    const messages = Stream.decode(Buffer.concat(replies.splice(0))).msg;
    const results = messages.flatMap((reply) => reply.appendResult ?? reply.queryResult ?? []);
    for (const { error } of results) if (error) throw new Error(error);
    return results.flatMap((result) => result.batch);
}

call({ request: APPEND, appendTraceData: readFileSync(trace) });
call({ request: FINALIZE });
for (const sqlQuery of queries)
    for (const batch of call({ request: QUERY, queryArgs: { sqlQuery } }))
        process.stdout.write(batch.stringCells.replaceAll("\0", "\n"));
