// Images made of this machine's own programs, since the cluster can reach no registry.
import { execFile, execFileSync } from 'node:child_process';
import { chmodSync, chownSync, cpSync, existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { writeFiles } from '../../support/scratch';

export const IMAGE = 'images.test/worker:1';
export const PAUSE_IMAGE = 'images.test/pause:1';

const run = promisify(execFile);

function fillWorker(root, busybox) {
  for (const name of ['usr/bin', 'usr/lib', 'usr/lib64', 'tmp', 'home/agent'])
    mkdirSync(join(root, name), { recursive: true });
  for (const name of ['bin', 'lib', 'lib64']) symlinkSync(`usr/${name}`, join(root, name));
  chmodSync(join(root, 'tmp'), 0o1777);
  chownSync(join(root, 'home/agent'), 1000, 1000);
  const programs = {
    node: process.execPath,
    sh: '/bin/sh',
    ...Object.fromEntries(['git', 'bash', 'env'].map((name) => [name, which.sync(name, { path: '/usr/bin:/bin' })])),
  };
  const copy = (from, to) => cpSync(realpathSync(from), join(root, to));
  for (const [name, path] of Object.entries({ ...programs, busybox })) copy(path, `usr/bin/${name}`);
  const libraries = execFileSync('ldd', Object.values(programs), { encoding: 'utf8' }).match(/\/\S+(?= \()/g);
  // Native modules and the CLIs' own programs still ask for these.
  const folder = dirname(libraries.find((path) => path.includes('/libc.so')));
  const older = ['librt.so.1', 'libutil.so.1', 'libpthread.so.0', 'libdl.so.2'].map((name) => join(folder, name));
  for (const path of new Set([...libraries, ...older])) copy(path, path.replace(/^\/lib/, '/usr/lib'));
  for (const name of execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n'))
    if (!existsSync(join(root, 'usr/bin', name))) symlinkSync('busybox', join(root, 'usr/bin', name));
  writeFiles(root, { 'etc/passwd': 'root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/bash\n' });
}

export async function loadImages({ folder, runtime, pid, env }) {
  const busybox = ['bin', 'usr/bin'].map((name) => join(runtime, name, 'busybox')).find(existsSync);
  async function load(name, fill, config) {
    const work = join(folder, `image-${name.replace(/\W/g, '-')}`);
    mkdirSync(join(work, 'root'), { recursive: true });
    fill(join(work, 'root'));
    await run('tar', ['-C', 'root', '-cf', 'layer.tar', '.'], { cwd: work });
    const digest = createHash('sha256')
      .update(readFileSync(join(work, 'layer.tar')))
      .digest('hex');
    const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
    writeFiles(work, {
      'config.json': JSON.stringify({
        architecture,
        os: 'linux',
        config,
        rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
      }),
      'manifest.json': JSON.stringify([{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }]),
    });
    await run('tar', ['-cf', 'image.tar', 'manifest.json', 'config.json', 'layer.tar'], { cwd: work });
    await run(
      'nsenter',
      ['-t', `${pid}`, '-m', '-p', '-n', 'ctr', '-n', 'k8s.io', 'images', 'import', join(work, 'image.tar')],
      { env },
    );
  }
  await load(PAUSE_IMAGE, (root) => cpSync(busybox, join(root, 'busybox')), {
    Cmd: ['/busybox', 'sleep', '999999999'],
  });
  await load(IMAGE, (root) => fillWorker(root, busybox), {
    Env: ['PATH=/clis/node_modules/.bin:/usr/bin:/bin', 'LANG=C.UTF-8'],
  });
}
