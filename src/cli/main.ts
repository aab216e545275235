import { CommanderError } from 'commander';
import { messageOf } from '../base/errors';
import { exit, exitCodeFor, interrupted, listenForInterrupts } from './exit';
import { tell } from './output';
import { createProgram } from './program';

export async function main(beforeExit: () => Promise<void>): Promise<void> {
  listenForInterrupts();
  try {
    // Left to guess, commander would count the arguments as Electron's when the editor's own Node runs this.
    await createProgram().parseAsync(process.argv, { from: 'node' });
  } catch (error) {
    if (!(error instanceof CommanderError) && !interrupted.aborted) tell(messageOf(error));
    process.exitCode = exitCodeFor(error);
  }
  await beforeExit();
  await exit();
}
