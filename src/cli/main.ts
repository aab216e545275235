import { CommanderError } from 'commander';
import { messageOf } from '../base/errors';
import { hosting } from './engine';
import { exit, exitCodeFor, interrupted, listenForInterrupts } from './exit';
import { tell } from './output';
import { createProgram } from './program';

export async function main(keepCompiledCode: () => Promise<void>): Promise<void> {
  hosting.before = async () => {
    // V8 takes no compiled code, Node's own included, that was made under other flags. So this waits until it is needed.
    await keepCompiledCode();
    // It would optimise SQLite as it opens, which doubles a short command's work. Code that stays busy is still optimised.
    process.getBuiltinModule('node:v8').setFlagsFromString('--wasm-tiering-budget=1000000000');
  };
  listenForInterrupts();
  try {
    // Left to guess, commander would count the arguments as Electron's when the editor's own Node runs this.
    await createProgram().parseAsync(process.argv, { from: 'node' });
  } catch (error) {
    if (!(error instanceof CommanderError) && !interrupted.aborted) tell(messageOf(error));
    process.exitCode = exitCodeFor(error);
  }
  await keepCompiledCode();
  await exit();
}
