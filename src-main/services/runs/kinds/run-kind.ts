import type { Calls } from '../../../contract/channels'
import type { Message } from '../../../contract/dataset'
import type { Progress } from '../../../contract/progress'
import type { CallContext, Output } from '../../../contract/protocol'
import type { Estimate, Run } from '../../../contract/run'
import type { Context } from '../../../runtime/context'
import type { Exportable } from '../../exports/exporters'
import type { ScoreRequest } from '../../scores/request'
import type { Prepared } from '../prepare'
import type { TrainingSession } from '../training-session'

type Fields = Record<string, unknown>
type Call = CallContext<Progress>

/** What a host does differently for each kind of run. The use cases call these, and never ask for a run's method. */
export interface RunKind {
  /** Checks the recipe and its data, and writes all the input files of a new run into `folder`. */
  prepare(context: Context, fields: Fields, folder: string, call: Call): Promise<Prepared>
  /** Predicts the time and the memory of a run, without making one. */
  estimate(context: Context, fields: Fields, call: Call): Promise<Estimate>
  /** Trains in a worker, and returns once that has exited. The result is false when the run was stopped or paused. */
  train(session: TrainingSession, signal: AbortSignal): Promise<boolean>
  /** Scores a run, or a model, on a file. */
  evaluate(context: Context, request: ScoreRequest, call: Call): Promise<Output<Calls['scores.evaluate']>>
  /** The weights of a checkpoint, and the formats that they can be written in. */
  export(context: Context, run: Run, step: number | null, call: Call): Promise<Exportable>
  /** Throws when something that the run needs from outside its folder is gone. Returns its model's path, if any. */
  checkResume(context: Context, run: Run, call: Call): Promise<string | undefined>
  /** The prompts that the run did not train on, for comparing models. */
  heldOutPrompts(context: Context, run: Run): Message[][] | Promise<Message[][]>
}
