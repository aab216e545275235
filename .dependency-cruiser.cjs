const adapters = 'agents|executors|forge|keeper|store|git|mcp|system';

/** Within src, `from` may import only itself, base, core and `allowed`. */
const layer = (from, allowed) => ({
  name: `${from.replaceAll('|', '-')}-imports`,
  severity: 'error',
  from: { path: `^src/(${from})/` },
  to: { path: '^src/', pathNot: `^src/(${['$1', 'base', 'core', ...allowed].join('|')})/` },
});

const onlyUser = (folder, library) => ({
  name: `${library}-only-in-${folder}`,
  severity: 'error',
  from: { pathNot: `^src/${folder}` },
  to: { path: `(^|/)${library}(/|$)` },
});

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
    layer('processes', []),
    layer(adapters, ['engine/ports', 'processes', 'terminal']),
    layer('cli', ['api', 'host']),
    layer('editor', ['api', 'host', 'webview/messages']),
    layer('host', ['api', 'engine', adapters]),
    onlyUser('keeper', 'node-pty'),
    onlyUser('store', 'sql.js'),
    onlyUser('git', 'simple-git'),
    onlyUser('mcp', '@modelcontextprotocol'),
    onlyUser('(editor|extension)', 'vscode'),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
