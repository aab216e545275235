// A process that joins the engine in the folder given, notes when it hosts, and says who hosts for each line of input.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { member } from './stand-in';

const home = process.argv[2];
const { api, connection } = await member(home, {
  prepare: () => appendFileSync(join(home, 'hosts'), `${process.pid}\n`),
});
createInterface(process.stdin)
  .on('line', async () => console.log((await api.queue()).pid))
  .on('close', () => connection.close());
