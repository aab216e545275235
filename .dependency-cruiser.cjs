const adapters = 'agents|executors|forge|keeper|store|git|mcp|system';

/** Within src, `from` may import only itself, base, core and `allowed`. */
const layer = (from, allowed) => ({
  name: `${from.replaceAll('|', '-')}-imports`,
  severity: 'error',
  from: { path: `^src/(${from})/` },
  to: { path: '^src/', pathNot: `^src/(${['$1', 'base', 'core', ...allowed].join('|')})[/.]` },
});

const onlyUser = (folder, library) => ({
  name: `${library}-only-in-${folder}`,
  severity: 'error',
  from: { pathNot: `^src/${folder}` },
  to: { path: `(^|/)${library}(/|$)` },
});

/** Each of the engine's folders may import only those before it, which rules out cycles between them. */
const engineFolders =
  'ports state questions alerts sessions advice workspace turn respawn run queue preflight review landing pull-requests handlers';
const engineOrder = engineFolders.split(' ').map((folder, index, all) => ({
  name: `engine-${folder}-imports`,
  severity: 'error',
  from: { path: `^src/engine/${folder}/` },
  to: { path: '^src/engine/', pathNot: `^src/engine/(${all.slice(0, index + 1).join('|')})/` },
}));

module.exports = {
  forbidden: [
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'core-does-no-io',
      severity: 'error',
      from: { path: '^src/(base|core)/' },
      to: { dependencyTypes: ['core'], pathNot: '^events$' },
    },
    { name: 'base-imports', severity: 'error', from: { path: '^src/base/' }, to: { path: '^src/(?!base/)' } },
    layer('core', []),
    layer('terminal', []),
    layer('api', []),
    layer('webview', []),
    layer('engine', ['api']),
    ...engineOrder,
    {
      name: 'engine-folder-is-in-the-order',
      severity: 'error',
      from: {},
      to: { path: `^src/engine/(?!(${engineFolders.replaceAll(' ', '|')})/)[^/]+/` },
    },
    {
      name: 'only-the-registry-joins-agent-folders',
      severity: 'error',
      from: { path: '^src/agents/(?!registry\\.ts)([^/]+)' },
      // Every CLI's rules are written with what `screen` has.
      to: { path: '^src/agents/[^/]+/', pathNot: '^src/agents/($1|screen)/' },
    },
    layer('processes', ['engine/ports']),
    layer(adapters, ['engine/ports', 'processes', 'terminal', 'api/wire']),
    layer('cli', ['api', 'host']),
    layer('editor', ['api', 'host', 'webview/messages']),
    layer('host', ['api', 'engine', 'processes', adapters]),
    onlyUser('keeper', 'node-pty'),
    onlyUser('store', 'sql.js'),
    onlyUser('editor', 'write-file-atomic'),
    onlyUser('mcp', '@modelcontextprotocol'),
    onlyUser('keeper/acp', '@agentclientprotocol'),
    onlyUser('(editor|extension)', 'vscode'),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
