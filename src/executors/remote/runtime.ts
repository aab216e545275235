// Starts a worker at the far end of a shell's standard input, and first sends it there if that machine lacks this version.
import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

const BUNDLES = ['worker.cjs', 'mcp.cjs', 'keeper.cjs', 'hook.cjs', 'acp.cjs', 'sandbox.cjs', 'node-pty/package.json'];
const OLDEST_NODE = 20;

/** Start-up files may print anything, so the lines that count begin with this. Then comes `needs`, `ready` or `fault`. */
export const MARK = '@drover';

/** It reads one line, if it asks for one, and then nothing until it has said `ready`. */
const LOADER = String.raw`
const fs = require("fs"), path = require("path"), [version, named] = process.argv.slice(1);
const say = (text) => fs.writeSync(1, "\n${MARK} " + text + "\n");
const fail = (error) => (say("fault " + (error.message || error)), process.exit(1));
if (parseInt(process.versions.node) < ${OLDEST_NODE}) fail("its Node is " + process.version + ", and Drover needs ${OLDEST_NODE} or later");
const root = path.resolve(require("os").homedir(), named.replace(/^~\//, ""));
const system = process.platform + "-" + process.arch, folder = path.join(root, "versions", version + "-" + system);
const start = () => (async () => require(path.join(folder, "worker.cjs")).serve(root, () => say("ready")))().catch(fail);
function install(line) {
  fs.mkdirSync(path.dirname(folder), { recursive: true, mode: 0o700 });
  const draft = fs.mkdtempSync(folder + ".");
  for (const [name, content] of Object.entries(JSON.parse(require("zlib").gunzipSync(Buffer.from(line, "base64"))))) {
    fs.mkdirSync(path.dirname(path.join(draft, name)), { recursive: true });
    fs.writeFileSync(path.join(draft, name), content, { encoding: "base64", mode: 0o700 });
  }
  try { fs.renameSync(draft, folder) } catch { fs.rmSync(draft, { recursive: true }) }
}
if (fs.existsSync(folder)) start();
else {
  let line = "";
  process.stdin.on("data", function take(chunk) {
    line += chunk;
    if (!chunk.includes(10)) return;
    process.stdin.off("data", take).pause();
    try { install(line) } catch (error) { fail(error) }
    start();
  });
  say("needs " + system);
}`;

const quoted = (text: string): string => `'${text.replaceAll("'", String.raw`'\''`)}'`;

export class Runtime {
  #version: Promise<string> | undefined;
  readonly #parcels = new Map<string, Promise<string | undefined>>();

  constructor(private readonly dist: string) {}

  /** One compound command, so that the shell has read all of it before Node takes over its input. */
  async script(folder: string): Promise<string> {
    this.#version ??= this.#read(BUNDLES).then((files) =>
      createHash('sha256').update(JSON.stringify(files)).digest('hex').slice(0, 16),
    );
    return `{
command -v node >/dev/null || PATH=$("\${SHELL:-sh}" -ilc 'echo; printenv PATH' </dev/null 2>/dev/null | grep ^/ | tail -n 1):$PATH
for program in node git; do
  command -v $program >/dev/null || { printf '\\n${MARK} fault it has no %s on its PATH\\n' $program; exit 1; }
done
exec node -e ${quoted(LOADER)} ${await this.#version} ${quoted(folder)}
}\n`;
  }

  /** The line that the loader installs from, if there is one for that system. */
  parcel(system: string): Promise<string | undefined> {
    if (!this.#parcels.has(system)) this.#parcels.set(system, this.#pack(system));
    return this.#parcels.get(system) ?? Promise.resolve(undefined);
  }

  async #pack(system: string): Promise<string | undefined> {
    if (!/^(linux|darwin)-(x64|arm64)$/.test(system)) return undefined;
    const filesIn = async (folder: string) =>
      (await readdir(join(this.dist, folder), { recursive: true }))
        .filter((name) => /\.(js|node)$|^spawn-helper$/.test(name))
        .map((name) => `${folder}/${name}`);
    const names = [...BUNDLES, ...(await filesIn('node-pty/lib')), ...(await filesIn(`node-pty/prebuilds/${system}`))];
    return `${(await promisify(gzip)(JSON.stringify(await this.#read(names)))).toString('base64')}\n`;
  }

  async #read(names: readonly string[]): Promise<Record<string, string>> {
    const reading = names.map(async (name) => [name, await readFile(join(this.dist, name), 'base64')] as const);
    return Object.fromEntries(await Promise.all(reading));
  }
}
