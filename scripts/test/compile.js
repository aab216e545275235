// Compiles the tests once for all jobs. Loading TypeScript costs each process over a second, and doubles its size, which
// makes every git that it forks slower.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build, transform } from 'esbuild';

/** Tests find their fixtures from where their source is. */
const sourcePlaces = {
  name: 'source-places',
  setup(plugin) {
    plugin.onLoad({ filter: /\.[jt]s$/ }, async ({ path }) => {
      const source = readFileSync(path, 'utf8');
      if (!source.includes('import.meta')) return { contents: source, loader: 'default' };
      const meta = { url: pathToFileURL(path), filename: path, dirname: dirname(path) };
      const define = Object.fromEntries(
        Object.entries(meta).map(([name, value]) => [`import.meta.${name}`, JSON.stringify(value)]),
      );
      const { code } = await transform(source, { loader: 'ts', define, sourcefile: path, sourcemap: 'inline' });
      return { contents: code };
    });
  },
};

/** Gives a function from a test file to its compiled copy, which lasts as long as this process. */
export async function compileTests(root, files) {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const outdir = mkdtempSync(join(root, '.cache', 'tests-'));
  process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
  await build({
    entryPoints: files,
    absWorkingDir: root,
    outbase: root,
    outdir,
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    target: `node${process.versions.node}`,
    sourcemap: true,
    sourcesContent: false,
    logLevel: 'silent',
    plugins: [sourcePlaces],
  });
  return (file) => join(outdir, file.replace(/\.ts$/, '.js'));
}
