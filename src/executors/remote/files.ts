import type { Files } from '../../engine/ports/executor';
import type { FarSide } from './far-side';

/** The far side's files: as the task's place has them, or with `outside` as the machine around its sandbox does. */
export function remoteFiles(
  far: FarSide,
  of: { task: string; outside: boolean },
  there: (path: string) => string,
): Files {
  const plainly =
    <Name extends Exclude<keyof Files, 'read' | 'readFrom' | 'write'>>(method: Name) =>
    (...args: Parameters<Files[Name]>) =>
      far.call('files', {
        ...of,
        method,
        args: args.flatMap((arg) => (arg === undefined ? [] : there(arg))),
      }) as ReturnType<Files[Name]>;

  async function* readFrom(path: string, from: number): AsyncIterable<Buffer> {
    for (let start = from, more = true; more;) {
      const part = await far.call('readFile', { ...of, path: there(path), start });
      const bytes = Buffer.from(part.data, 'base64');
      if (bytes.length > 0) yield bytes;
      [start, more] = [start + bytes.length, part.more];
    }
  }

  return {
    readFrom,
    async read(path) {
      const parts = [];
      for await (const part of readFrom(path, 0)) parts.push(part);
      return Buffer.concat(parts);
    },
    write: (path, content) =>
      far.call('writeFile', { ...of, path: there(path), data: Buffer.from(content).toString('base64') }),
    list: plainly('list'),
    stat: plainly('stat'),
    exists: plainly('exists'),
    realPath: plainly('realPath'),
    findExecutable: plainly('findExecutable'),
    makeFolder: plainly('makeFolder'),
    makeTemporaryFolder: plainly('makeTemporaryFolder'),
    remove: plainly('remove'),
  };
}
