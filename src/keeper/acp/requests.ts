// An agent's requests: which of them need nobody, and how an answer is put in the protocol's terms.
import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { CreateElicitationResponse, PermissionOption, RequestPermissionResponse } from '@agentclientprotocol/sdk';
import * as z from 'zod';
import { isWithin } from '../../base/paths';
import type { Choice, Part } from '../../core/question/question';
import { changesFiles, type AcpCall, type AcpSetup } from '../../core/session/acp';

/** What makes git, an editor, Drover or an agent run things. Whoever may edit these may do anything. */
const SETTINGS =
  /(^|[\\/])(\.(git|husky|vscode|drover|claude|codex|gemini|qwen|copilot|opencode|kilo|mcp\.json)|\.github[\\/](hooks|copilot)|opencode\.jsonc?)([\\/]|$)/i;

/** Where a write to `path` would go. Nothing, for a link that leads nowhere yet. */
function destination(path: string): string | undefined {
  if (existsSync(path)) return realpathSync(path);
  const parent =
    dirname(path) === path || lstatSync(path, { throwIfNoEntry: false }) ? undefined : destination(dirname(path));
  return parent && join(parent, basename(path));
}

function isInside({ folders }: AcpSetup, { paths }: AcpCall, except?: RegExp): boolean {
  try {
    const roots = folders.flatMap((folder) => destination(folder) ?? []);
    const inside = (path: string | undefined) =>
      path !== undefined && roots.some((root) => isWithin(root, path) && !except?.test(relative(root, path)));
    return paths.length > 0 && paths.map(destination).every(inside);
  } catch {
    return false;
  }
}

/** Whether the task's `permissions` allow a call, so that it goes ahead whether or not an engine runs. */
export function needsNobody(setup: AcpSetup, permissions: AcpSetup['permissions'], call: AcpCall): boolean {
  if (permissions === 'none') return false;
  if (permissions === 'bypass') return true;
  if (call.kind === 'execute') return call.command !== undefined && setup.allowCommands.includes(call.command);
  // An agent that asks to read a hidden file, such as `.env`, has a rule against it.
  if (call.kind === 'read' || call.kind === 'search') return isInside(setup, call, /(^|[\\/])\./);
  return permissions === 'edits' && changesFiles(call) && isInside(setup, call, SETTINGS);
}

export const CANCELLED: RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

/** Ids and order differ from agent to agent. Drover keeps standing permissions itself, so "once" comes first. */
export function chosen(options: readonly PermissionOption[], allow: boolean): RequestPermissionResponse {
  const kinds = allow ? ['allow_once', 'allow_always'] : ['reject_once'];
  const [option] = kinds.flatMap((kind) => options.filter((each) => each.kind === kind));
  return option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : CANCELLED;
}

const words = z.string().nullish();
const titled = z.array(z.object({ const: z.string(), title: z.string(), description: words })).nullish();
const listed = z.object({ enum: z.array(z.string()).nullish(), oneOf: titled, anyOf: titled });
const fieldSchema = listed.extend({ type: z.string(), title: words, description: words, items: listed.optional() });
type Field = z.output<typeof fieldSchema>;

const formSchema = z.object({
  message: z.string(),
  requestedSchema: z.object({ properties: z.record(z.string(), fieldSchema) }),
});

function optionsOf(field: Field): { label: string; description?: string; value: string | boolean }[] {
  if (field.type === 'boolean') return [true, false].map((value) => ({ label: value ? 'Yes' : 'No', value }));
  const { oneOf, anyOf, enum: values } = field.items ?? field;
  const named = (oneOf ?? anyOf)?.map((each) => ({
    label: each.title,
    description: each.description ?? undefined,
    value: each.const,
  }));
  return named ?? values?.map((value) => ({ label: value, value })) ?? [];
}

function valueOf(field: Field, { labels, text }: Choice) {
  const picked = optionsOf(field).flatMap(({ label, value }) => (labels.includes(label) ? [value] : []));
  if (field.type === 'array') return [...picked.map(String), ...(text ? [text] : [])];
  const isNumber = ['number', 'integer'].includes(field.type) && Number.isFinite(Number(text));
  return picked[0] ?? (isNumber ? Number(text) : (text ?? ''));
}

/** A form that the agent wants filled in, as a question with a part for each field. */
export function readForm(request: unknown) {
  const form = formSchema.safeParse(request).data;
  const fields = Object.entries(form?.requestedSchema.properties ?? {});
  if (!form || fields.length === 0) return undefined;
  const parts = fields.map(([name, field]): Part => {
    const own = field.description ?? field.title;
    return {
      text: fields.length === 1 ? form.message || (own ?? name) : (own ?? name),
      options: optionsOf(field).map(({ label, description }) => ({ label, description })),
      multiple: field.type === 'array',
      freeText: field.type !== 'boolean',
    };
  });
  const filled = (choices: readonly Choice[]): CreateElicitationResponse => ({
    action: 'accept',
    content: Object.fromEntries(
      fields.map(([name, field], index) => [name, valueOf(field, choices[index] ?? { labels: [] })]),
    ),
  });
  return { parts, filled };
}
