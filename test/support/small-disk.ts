import { spawnSync } from 'node:child_process';
import { scratch } from './scratch';

/** A new folder with only `size` of room, or nothing where mounting is refused. */
function mountDisk(size) {
  const path = scratch('disk');
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', path]).status !== 0) return undefined;
  return { path, unmount: () => spawnSync('umount', ['-l', path]) };
}

/**
 * Defines a test that is given a folder with only `size` of room, such as `2m`. Where mounting is not permitted, the
 * test is left out, not counted as passed, and the output says so.
 */
export function itOnSmallDisk(title, size, test) {
  const trial = mountDisk(size);
  if (!trial) return console.log(`Left out, as mounting is not permitted here: ${title}`);
  trial.unmount();

  it(title, async () => {
    const disk = mountDisk(size);
    await test(disk.path).finally(disk.unmount);
  });
}
