import type * as z from 'zod';
import { presetNames, presets, type RespawnOptions } from '../respawn/options';
import { fieldName, invalidTask, validate, type Problem } from './problem';
import { readSwitch } from './quantities';
import * as value from './values';

const switchOrPrompt = value.scalar(
  'true, false or a prompt',
  (written) => readSwitch(written) ?? value.readText(written),
  Infinity,
);

const options = value.group(
  {
    preset: value.keyword(presetNames).optional().describe('The preset that these options change.'),
    maxCycles: value.wholeNumber(1, 10_000).optional().describe('Fail as unfinished after this many cycles.'),
    duration: value.timeLimit.optional().describe('Fail as unfinished after this much working time.'),
    until: value.keyword(['phrase', 'check']).optional().describe('"check" ends the run as soon as the check passes.'),
    phrase: value.name.optional().describe('What the agent ends its turn with when the whole job is done.'),
    update: switchOrPrompt.optional().describe('Ask for a hand-over note: true, false, or your own prompt.'),
    clear: value.onOff.optional().describe('Empty the context in each cycle.'),
    init: switchOrPrompt.optional().describe("Run the CLI's init after a clear: true, false, or your own prompt."),
    kickstart: switchOrPrompt.optional().describe('Set the agent working again: true, false, or your own prompt.'),
    clearAbove: value.percent.optional().describe('Skip the clear while context use is under this. Default 30%.'),
    compactAbove: value.percent.optional().describe('A cycle that does not clear compacts from here. Default 70%.'),
    stuckAfter: value.timeLimit.optional().describe('Interrupt a turn after this long without progress. Default 40m.'),
  },
  { ...value.meant('maxCycles', 'cycles'), ...value.meant('phrase', 'completionPhrase') },
);

const preset = value
  .scalar('a preset', (written): z.output<typeof options> | false => {
    const on = readSwitch(written);
    return on === undefined ? { preset: value.readKeyword(written, presetNames) } : on && {};
  })
  .meta({ examples: [...presetNames, false] });

export const respawnField = value.either('a preset or a group of options', [preset, options]);

/** The options as written, over their preset, and what that preset implies for the task. */
export function resolveRespawn(written: z.output<typeof options>) {
  const { options: base, ...implied } = presets[written.preset ?? 'default'];
  const resolved: RespawnOptions = {
    maxCycles: written.maxCycles ?? base.maxCycles,
    durationMs: written.duration ?? base.durationMs,
    until: written.until ?? base.until,
    phrase: written.phrase ?? base.phrase,
    update: written.update ?? base.update,
    clear: written.clear ?? base.clear,
    init: written.init ?? base.init,
    kickstart: written.kickstart ?? base.kickstart,
    clearAbovePercent: written.clearAbove ?? base.clearAbovePercent,
    compactAbovePercent: written.compactAbove ?? base.compactAbovePercent,
    stuckAfterMs: written.stuckAfter ?? base.stuckAfterMs,
  };
  return { options: resolved, ...implied };
}

/** Reads a `respawn` value by itself, for switching respawn on in a live task. */
export function readRespawn(written: unknown): ReturnType<typeof resolveRespawn> {
  const problems: Problem[] = [];
  const read = validate(respawnField, written ?? true, (path, message) => {
    problems.push({ field: fieldName(['respawn', ...path]), message });
  });
  if (read) return resolveRespawn(read);
  throw invalidTask(read === false ? [{ field: 'respawn', message: 'Name a preset, or give options.' }] : problems);
}
