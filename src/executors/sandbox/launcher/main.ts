// `sandbox outside COMMAND…` runs a command in a sandbox, and stays outside as its only way to the network. It starts
// `sandbox inside COMMAND…` under bubblewrap. A keeper runs it, so all of this outlives the engine.
import { writeSync } from 'node:fs';
import { messageOf } from '../../../base/errors';
import { NOT_STARTED, PLAN_VARIABLE, type InsidePlan, type Plan } from '../plan';
import { runInside } from './inside';
import { runOutside } from './outside';

function fail(error: unknown): never {
  writeSync(2, `The sandbox failed: ${messageOf(error)}\n`);
  process.exit(NOT_STARTED);
}

process.on('uncaughtException', fail);

const [side, ...command] = process.argv.slice(2);
const plan: unknown = JSON.parse(process.env[PLAN_VARIABLE] ?? '');
(side === 'outside' ? runOutside(plan as Plan, command) : runInside(plan as InsidePlan, command)).catch(fail);
