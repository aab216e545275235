import type { AcpEvent } from '../core/session/acp';
import type { Exit } from '../core/session/exit';
import type { Size } from '../core/session/terminal';
import type { Launch } from './wire';

export type Status = Omit<Exit, 'cause'>;

/** A session's process: in a pseudo-terminal, or on pipes if it speaks ACP. */
export interface Program {
  /** Resolves after the last output. */
  readonly exited: Promise<Status>;
  /** Input is waiting for the program to read it. */
  readonly backedUp: boolean;
  pid(): Promise<number | undefined>;
  hasRoomFor(data: string): boolean;
  /** Automatic input has an `id`, and a person's keys have none. */
  write(data: string, id?: string): void;
  resize(size: Size): void;
}

export interface ProgramListener {
  readonly output: (data: string) => void;
  readonly record: (event: AcpEvent) => void;
  /** Aborts when the session begins to end. What the program does as it shuts down is not its work. */
  readonly ending: AbortSignal;
}

export type StartProgram = (launch: Launch, listener: ProgramListener) => Program;
