import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

const root = join(import.meta.dirname, '../..');

function installed(name, from) {
  const folder = join(from, 'node_modules', name);
  if (existsSync(folder)) return folder;
  if (from === root) throw new Error(`${name} is not installed. Run "npm ci".`);
  return installed(name, dirname(from));
}

/** An npm registry on loopback, with these of Drover's own installed packages and all that they depend on. */
export async function startRegistry(names) {
  const folders = new Set(names.map((name) => installed(name, root)));
  const packages = [];
  for (const folder of folders) {
    const { name, version, dependencies = {}, bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    packages.push({ manifest: { name, version, dependencies, bin }, folder });
    for (const each of Object.keys(dependencies)) folders.add(installed(each, folder));
  }

  const pack = ({ folder }) =>
    promisify(execFile)(
      'tar',
      ['-cz', '--hard-dereference', '--exclude=node_modules', '--transform=s,^\\.,package,', '.'],
      {
        cwd: folder,
        encoding: 'buffer',
        maxBuffer: 1e8,
      },
    );

  const server = createServer(async (request, response) => {
    const path = decodeURIComponent(request.url.slice(1));
    const wanted = packages[/^-\/(\d+)\.tgz$/.exec(path)?.[1]];
    if (wanted) return response.end((await (wanted.packed ??= pack(wanted))).stdout);
    const versions = packages.flatMap(({ manifest }, index) =>
      manifest.name === path ? [[manifest.version, { ...manifest, dist: { tarball: `${url}/-/${index}.tgz` } }]] : [],
    );
    if (versions.length === 0) return response.writeHead(404).end('{}');
    response.setHeader('content-type', 'application/json');
    response.end(
      JSON.stringify({ name: path, 'dist-tags': { latest: versions[0][0] }, versions: Object.fromEntries(versions) }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, size: packages.length, close: () => server.close().closeAllConnections() };
}
