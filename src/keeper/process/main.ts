// A keeper: the detached process that owns one session. Whoever starts it speaks to it over stdin and stdout.
import { MINUTE_MS } from '../../base/time';
import { identify } from '../../processes/process-table';
import { Inbox } from './inbox';
import { SessionKeeper } from './keeper';

/** A spare is asked for while a workspace is made. One that is still unused after this long is not needed. */
const SPARE_LIFE_MS = MINUTE_MS;

async function main(): Promise<void> {
  const [self, inbox] = await Promise.all([identify(process.pid), Inbox.listen()]);
  if (!self) throw new Error('The list of processes cannot be read.');
  const keeper = new SessionKeeper(self, inbox, () => process.exit());
  process.on('exit', () => keeper.stopListening());

  const leaveIfSpare = () => keeper.session ?? process.exit();
  setTimeout(leaveIfSpare, SPARE_LIFE_MS);
  void keeper.meet(process.stdin, process.stdout, true).then(leaveIfSpare);

  // A shutdown, or a newer Drover retiring this keeper. The engine resumes a lost session.
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => leaveIfSpare().end('lost'));
}

// Nobody reads this once the session has started.
process.stderr.on('error', () => undefined);
void main();
