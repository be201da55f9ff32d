// The JSON Schema engines of the official clients. The build bundles them into this file.
import {
  Ajv,
  AjvJsonSchemaValidator,
  addFormats,
} from "@modelcontextprotocol/client/validators/ajv";
import type { JsonObject } from "../../core/json.ts";

/** Says what does not fit. */
export type Validate = (value: unknown) => string | undefined;

/** As 2.x does: in the dialect that the schema declares. It throws where the client would. */
export const compile = (schema: JsonObject): Validate =>
  compileWith(new AjvJsonSchemaValidator(), schema);

/** As 1.x does: as draft 7, whatever the schema declares. */
export function compileAsDraft7(schema: JsonObject): Validate {
  const ajv = new Ajv({ strict: false, validateSchema: false });
  addFormats(ajv);
  return compileWith(new AjvJsonSchemaValidator(ajv), schema);
}

let grammar: InstanceType<typeof Ajv> | undefined;

/** The Python client first holds a schema against the grammar of schemas. */
export function grammarProblem(schema: JsonObject): string | undefined {
  grammar ??= new Ajv({ strict: false });
  const { $schema: _dialect, ...keywords } = schema;
  if (grammar.validateSchema(keywords)) return undefined;
  return grammar.errorsText(grammar.errors?.slice(0, 1), { dataVar: "" });
}

function compileWith(engine: AjvJsonSchemaValidator, schema: JsonObject): Validate {
  // Ajv prints each format that it does not know, in the server's own words.
  const { warn } = console;
  console.warn = () => {};
  try {
    const validate = engine.getValidator(schema);
    return (value) => validate(value).errorMessage;
  } finally {
    console.warn = warn;
  }
}
