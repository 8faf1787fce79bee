import { z } from 'zod'
import { ChatRequest } from '../chat'
import { ComparedScores, Contender, MAX_CONTENDERS, MAX_PROMPTS, Replies } from '../comparison'
import { Message } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { OneRun, Written } from './common'

const Prompt = z.array(Message).min(1)
const Contenders = z.array(Contender).min(1).max(MAX_CONTENDERS)

export const comparisonCalls = {
  /** The run's held-out prompts, with the run's own system prompt removed. */
  'comparisons.prompts': { input: OneRun, output: z.object({ prompts: z.array(Prompt) }) },
  /** Has each contender answer each prompt, with greedy decoding. */
  'comparisons.answer': {
    input: z.object({
      contenders: Contenders,
      prompts: z.array(Prompt).min(1).max(MAX_PROMPTS),
      max_tokens: ChatRequest.shape.max_tokens.unwrap().default(256),
    }),
    update: Progress,
    output: z.object({ replies: Replies }),
  },
  /**
   * Has each contender answer the held-out rows of a run with a task, as `eval` would, and scores them. By default the
   * rows are those that the run was scored on. The replies to the first `count` are returned.
   */
  'comparisons.score': {
    input: OneRun.extend({
      contenders: Contenders,
      count: z.int().min(1).max(MAX_PROMPTS),
      score_rows: z.int().min(1).optional(),
      max_tokens: ChatRequest.shape.max_tokens.unwrap().optional(),
    }),
    update: Progress,
    output: z.object({ prompts: z.array(Prompt), replies: Replies, task: ComparedScores }),
  },
  /** Saves the user's choices as preference pairs: to `out` if it is given, and otherwise as a dataset. */
  'comparisons.save': {
    input: z.object({
      choices: z.array(z.object({ prompt: Prompt, chosen: z.string(), rejected: z.string() })),
      name: z.string().min(1),
      out: z.string().optional(),
    }),
    update: Progress,
    output: Written,
  },
} satisfies CallMap
