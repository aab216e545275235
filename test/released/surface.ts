// What programs can rely on in a built checkout, as data.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as z from 'zod';

export const importFrom = (checkout, path) => import(pathToFileURL(join(checkout, path)).href);

/** Leaves out the wording of a JSON Schema, which is free to change. A field named "title" has an object, so stays. */
const withoutWording = (schema) =>
  JSON.parse(JSON.stringify(schema), (name, value) =>
    /^(title|\$schema|.*[dD]escription)$/.test(name) && typeof value === 'string' ? undefined : value,
  );

const byName = (items, entryOf) => Object.fromEntries(items.map(entryOf));

function commandOf(command) {
  return {
    arguments: command.registeredArguments.map(({ required, variadic, argChoices }) => ({
      required,
      variadic,
      choices: argChoices,
    })),
    flags: byName(command.options, ({ long, short, required, mandatory, argChoices, defaultValue }) => [
      long,
      { short, takesValue: required, required: mandatory, choices: argChoices, default: defaultValue },
    ]),
    commands: byName(command.commands, (each) => [each.name(), commandOf(each)]),
  };
}

export async function declaredSurface(checkout) {
  const json = (path) => JSON.parse(readFileSync(join(checkout, path), 'utf8'));
  const { name, publisher, bin, contributes } = json('package.json');
  const { createProgram } = await importFrom(checkout, 'src/cli/program.ts');
  const { methods } = await importFrom(checkout, 'src/api/api.ts');
  const surface = {
    extension: { id: `${publisher}.${name}`, programs: Object.keys(bin) },
    commandIds: contributes.commands.map(({ command }) => command),
    command: commandOf(createProgram()),
    settings: withoutWording(Object.assign({}, ...contributes.configuration.map(({ properties }) => properties))),
    methods: byName(Object.entries(methods), ([method, { params }]) => [
      method,
      withoutWording(z.toJSONSchema(params, { io: 'input' })),
    ]),
    files: byName(['task', 'config'], (file) => [file, withoutWording(json(`dist/schemas/${file}.json`))]),
    errorCodes: errorCodes(join(checkout, 'src')),
  };
  return JSON.parse(JSON.stringify(surface));
}

/** The members of the unions that list the error codes, in whichever file they are. */
function errorCodes(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.ts'));
  const sources = names.map((name) => readFileSync(join(folder, name), 'utf8'));
  const unions = sources.flatMap((text) => text.match(/type (Api|Client)ErrorCode =[^;]*/g) ?? []);
  return unions.flatMap((union) => union.match(/(?<=')\w+(?=')/g)).sort();
}
