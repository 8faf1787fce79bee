import { z } from 'zod'
import { BenchRequest, BenchResult, Proposal } from '../bench'
import { Preferences, Reclaimable, SavedExport } from '../preferences'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Diagnosis } from '../system'
import { TaskKind } from '../task-kind'
import { Nothing } from './common'

export const systemCalls = {
  'settings.show': { input: Nothing, output: Preferences },
  /** Chooses another home folder. Each host uses it from its next start, and no files are moved. */
  'settings.home': { input: z.object({ path: z.string().min(1) }), output: Preferences },
  /** Stores the Hugging Face token, or deletes it when `token` is null. */
  'settings.token': { input: z.object({ token: z.string().nullable() }), output: Preferences },
  /** Deletes the given kinds of reclaimable files. `freed` is in bytes. */
  'settings.clean': { input: z.object({ kinds: z.array(Reclaimable) }), output: z.object({ freed: z.number() }) },
  /** What has been saved in the home's exports, newest first. */
  'settings.exports': { input: Nothing, output: z.object({ exports: z.array(SavedExport) }) },
  /** Deletes one of those, with its companions. */
  'settings.removeExport': { input: z.object({ name: z.string() }), output: Nothing },

  'system.bench': { input: BenchRequest, update: Progress, output: BenchResult },
  /**
   * Suggests a model and settings that train on this much data in about `minutes`. The first call benchmarks the
   * machine for a few seconds.
   */
  'system.propose': {
    input: z.object({
      rows: z.int().min(1),
      bytes: z.number().positive(),
      minutes: z.number().positive(),
      task: TaskKind.optional(),
    }),
    update: Progress,
    output: Proposal,
  },
  'system.doctor': { input: Nothing, output: Diagnosis },
} satisfies CallMap
