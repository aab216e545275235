import * as z from 'zod';
import { absolutePath, environment, query } from '../method';

export const adviceMethods = {
  /** Has a model turn one line into the text of a task file. */
  elaborate: query({ folder: absolutePath, line: z.string().min(1), environment }).returns<string>(),
  /** Has a model list what is unclear in a task file. */
  validate: query({ folder: absolutePath, text: z.string().min(1), environment }).returns<string[]>(),
};
