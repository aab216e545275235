// Builds dist/. With arguments, builds only the bundles named: `node scripts/build.js keeper hook`.
import { cpSync, existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { tsImport } from 'tsx/esm/api';
import writeFileAtomic from 'write-file-atomic';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');

const node = {
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  supported: { 'dynamic-import': false },
};
const browser = { platform: 'browser', target: 'es2022', loader: { '.ttf': 'file' } };

/** Each `import * as vscode` would otherwise copy the whole Api at start-up. This way one module does. */
const vscodeOnce = {
  name: 'vscode-once',
  setup(plugin) {
    plugin.onResolve({ filter: /^vscode$/ }, ({ path, namespace }) =>
      namespace === 'file' ? { path, namespace: 'once' } : { path, external: true },
    );
    plugin.onLoad({ filter: /./, namespace: 'once' }, () => ({ contents: "export * from 'vscode';" }));
  },
};

/** The MCP SDK is a quarter of the code and few tasks need it, so it is a bundle of its own, read when it is first imported. */
const mcpApart = {
  name: 'mcp-apart',
  setup(plugin) {
    plugin.onResolve({ filter: /^\.\.\/(mcp\/)?sdk$/ }, () => ({ path: './mcp.cjs', external: true }));
  },
};

/** Likewise the ACP SDK, which a keeper reads only for a session that speaks it. */
const acpApart = {
  name: 'acp-apart',
  setup(plugin) {
    plugin.onResolve({ filter: /\/acp\/program$/ }, () => ({ path: './acp.cjs', external: true }));
  },
};

const bundles = {
  'extension-loader': { ...node, entry: 'src/extension-loader.ts' },
  extension: { ...node, entry: 'src/extension.ts', plugins: [vscodeOnce, mcpApart] },
  drover: { ...node, entry: 'src/cli/loader.ts', banner: { js: '#!/usr/bin/env node' } },
  command: { ...node, entry: 'src/cli/main.ts', plugins: [mcpApart] },
  keeper: { ...node, entry: 'src/keeper/process/main.ts', external: ['node-pty'], plugins: [acpApart] },
  acp: { ...node, entry: 'src/keeper/acp/program.ts' },
  hook: { ...node, entry: 'src/keeper/hook/main.ts' },
  sandbox: { ...node, entry: 'src/executors/sandbox/launcher/main.ts' },
  worker: { ...node, entry: 'src/host/worker.ts', plugins: [mcpApart] },
  mcp: { ...node, entry: 'src/mcp/sdk.ts' },
  'task-tools': { ...node, entry: 'src/mcp/server/in-task.ts' },
  'webview/task': { ...browser, entry: 'src/webview/task/main.tsx' },
  'webview/compare': { ...browser, entry: 'src/webview/compare/main.tsx' },
  'webview/report': { ...browser, entry: 'src/webview/report/main.tsx' },
};

/** Files that cannot be bundled, from node_modules to dist. */
const copies = {
  'sql.js/dist/sql-wasm.wasm': 'sql-wasm.wasm',
  'node-pty/lib': 'node-pty/lib',
  'node-pty/prebuilds': 'node-pty/prebuilds',
  'node-pty/package.json': 'node-pty/package.json',
};

/** esbuild leaves other characters in regular expressions. One of those would double the time and memory that reading a bundle takes. */
const inAscii = (code) =>
  code.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

async function bundle(name) {
  const { entry, ...options } = bundles[name];
  const { outputFiles, metafile } = await build({
    ...options,
    absWorkingDir: root,
    entryPoints: { [name]: entry },
    outdir: dist,
    bundle: true,
    minify: true,
    write: false,
    metafile: true,
  });
  // The third-party notices are made from these lists.
  const inputs = join(root, '.cache', 'bundled', `${name.replace('/', '-')}.json`);
  mkdirSync(dirname(inputs), { recursive: true });
  await writeFileAtomic(inputs, JSON.stringify(Object.keys(metafile.inputs)), { fsync: false });
  for (const { path, contents, text } of outputFiles) {
    mkdirSync(dirname(path), { recursive: true });
    await writeFileAtomic(path, path.endsWith('.cjs') ? inAscii(text) : Buffer.from(contents), {
      mode: options.banner ? 0o755 : 0o644,
      fsync: false,
    });
  }
}

async function writeSchemas() {
  const { jsonSchemas } = await tsImport('../src/core/task-file/json-schema.ts', import.meta.url);
  mkdirSync(join(dist, 'schemas'), { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    await writeFileAtomic(join(dist, 'schemas', `${name}.json`), JSON.stringify(schema), { fsync: false });
  }
}

const named = process.argv.slice(2);
for (const [from, to] of Object.entries(copies)) {
  if (named.length > 0 && existsSync(join(dist, to))) continue;
  const filter = (path) => !/\.(pdb|map|test\.js)$/.test(path);
  cpSync(join(root, 'node_modules', from), join(dist, to), { recursive: true, filter });
}
await Promise.all((named.length > 0 ? named : Object.keys(bundles)).map(bundle));
if (named.length === 0) await writeSchemas();
