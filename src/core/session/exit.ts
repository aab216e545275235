import * as z from 'zod';
import type { Stored } from '../stored';

export const exitSchema = z.object({
  code: z.number().optional(),
  signal: z.number().optional(),
  /** By itself; `ended` on request; at the keeper's `deadline` or `silence` limit; or `lost` with its keeper. */
  cause: z.enum(['exited', 'ended', 'deadline', 'silence', 'lost']),
  /** It was lost with its pod or its folder on a host, and so was what it had done since its last checkpoint. Says how. */
  placeGone: z.string().optional(),
});
export type Exit = Stored<typeof exitSchema>;

/** The shell's way of saying that it could not find the command, or not run it. */
export const couldNotRun = ({ cause, code = 0 }: Exit): boolean =>
  cause === 'exited' && [126, 127, 9009].includes(code);

const NO_PROGRAM =
  /: (command )?not found$|python[\d.]*(\.exe)?: No module named|Missing script|No rule to make target|\] Error 127$/m;

/** The same, also where a wrapper such as make or npm has put an exit code of its own in the way. */
export const lacksProgram = (exit: Exit, output: string): boolean =>
  couldNotRun(exit) || (Boolean(exit.code) && NO_PROGRAM.test(output.split('\n').slice(-12).join('\n')));

/** A phrase to follow the process's name. */
export function describeExit({ cause, code, signal, placeGone }: Exit): string {
  switch (cause) {
    case 'exited':
      return signal ? `was killed by signal ${signal}` : `exited with code ${code ?? 0}`;
    case 'ended':
      return 'was stopped';
    case 'deadline':
      return 'ran out of time';
    case 'silence':
      return 'was stopped after a long silence';
    case 'lost':
      return `was interrupted: ${placeGone ?? 'its keeper was killed or the machine restarted'}`;
  }
}
