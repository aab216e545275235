import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { open, rm, statfs, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { buffer } from 'node:stream/consumers';
import { programOf, spawnOptions, startProgram, type Command } from '../processes/run-program';

export interface Started {
  readonly child: ChildProcess;
  /** What it printed. To be called once, when it has ended. */
  output(): Promise<{ stdout: Buffer; stderr: string }>;
}

export function startOnPipes(
  command: Command,
  { maxBytes = Infinity, outputFile }: { maxBytes?: number; outputFile?: string } = {},
): Started {
  const child = startProgram(command);
  const chunks: Buffer[] = [];
  let stderr = '';
  let bytes = 0;
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr += text));
  const written = outputFile && pipeline(child.stdout, createWriteStream(outputFile, { mode: 0o600 }));
  // The failure is told by `output`.
  if (written) written.catch(() => undefined);
  else
    child.stdout.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      // Git ends at its next write.
      if ((bytes += chunk.length) > maxBytes) child.stdout.destroy();
    });
  return { child, output: async () => (await written, { stdout: Buffer.concat(chunks), stderr }) };
}

/** A pipe would break when this process dies, and kill git or its hook at the next line that it prints. */
export async function filesForOutput(): Promise<(command: Command) => Started> {
  const [out, err] = await Promise.all([namelessFile(), namelessFile()]);
  const contentOf = (file: FileHandle) => buffer(file.createReadStream({ start: 0 }));

  return (command) => {
    const child = spawn(programOf(command), command.args, {
      ...spawnOptions(command),
      stdio: ['pipe', out.fd, err.fd],
    });
    child.stdin?.on('error', () => undefined);
    return {
      child,
      async output() {
        const [stdout, stderr] = await Promise.all([contentOf(out), contentOf(err)]);
        // Git's own word of a full disk has nowhere to go either.
        const isFull = child.exitCode !== 0 && (await statfs(tmpdir())).bavail === 0;
        return { stdout, stderr: stderr.toString() + (isFull ? `\nThe disk that holds ${tmpdir()} is full.` : '') };
      },
    };
  };
}

async function namelessFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `drover-output-${randomUUID()}`);
  // The sh that runs hooks on Windows cannot write to a file that is open only for appending.
  const file = await open(path, process.platform === 'win32' ? 'wx+' : 'ax+', 0o600);
  await rm(path);
  return file;
}
