/**
 * The types of the package's TypeScript API. `scripts/declarations.js` turns them into the package's declarations,
 * comments included.
 */
import type { z } from 'zod'
import type { Calls } from './channels'
import type { ChatReply } from './chat'
import type { Message } from './dataset'
import type { Model } from './model'
import type { Progress } from './progress'
import type { Input, Output } from './protocol'
import type { Recipe as RecipeSchema } from './recipe'
import type { Results } from './results'
import type { Estimate, Evaluation, Run, RunDetail, Sampling, Step } from './run'

export type { ChatReply, Estimate, Evaluation, Message, Model, Progress, Results, Run, RunDetail, Step }
export type { Question } from './dataset'
export { type ErrorCode, type Failure, WhetstoneError } from './errors'
export type { Score } from './run'
export type { Baseline } from './task-metrics'

export type Json = z.core.util.JSONType

/** What to train, and how, with the keys of a recipe file. Paths are relative to the working folder. */
export interface Recipe extends Partial<Omit<RecipeSchema, 'data'>> {
  /** One source of rows or several. Only a built-in environment and the forecaster's simulation need none. */
  data?: string | string[]
}

/** What a long call reports as it goes. All but `state` are the command line's events under `--json`. */
export type WhetstoneEvent =
  | ({ event: 'progress' } & Progress)
  | { event: 'start'; run: string }
  | { event: 'state'; run: Run }
  | ({ event: 'step' } & Step)
  | ({ event: 'evaluation' } & Evaluation)
  | ({ event: 'samples' } & Sampling)
  | { event: 'checkpoint'; step: number }
  | { event: 'warning'; message: string }
  | { event: 'text'; text: string }
  | { event: 'exchange'; exchange: Message }

export interface CallOptions {
  /** Cancels the call, as Ctrl-C cancels the command. */
  signal?: AbortSignal | undefined
  /** If it throws, the call is cancelled, and then fails with what was thrown. */
  onEvent?: ((event: WhetstoneEvent) => void) | undefined
}

export interface TrainOptions extends CallOptions {
  /** What to call the run. By default it is named after its data. */
  name?: string | undefined
}

type ResultFields = 'run' | 'status' | 'steps' | 'tokens' | 'seconds' | 'peak_mb' | 'device' | 'kernels'
type ResultFindings = 'before' | 'after' | 'baselines' | 'checkpoint' | 'data' | 'warnings'

export interface TrainResult extends Pick<Run, ResultFields | ResultFindings> {
  /** The number of ranks, under an MPI launcher. */
  ranks?: number
}

export type EvaluateRequest = Input<Calls['scores.evaluate']>
export type EvaluateResult = Output<Calls['scores.evaluate']>
export type PredictRequest = Input<Calls['predictions.create']>
export type PredictResult = Output<Calls['predictions.create']>
export type ExportRequest = Input<Calls['exports.create']>
export type ExportResult = Output<Calls['exports.create']>

export interface ChatMessage extends Message {
  /** The paths of pictures, which the model sees before the text. */
  images?: string[] | undefined
}

export interface ChatRequest extends Omit<Input<Calls['chat.reply']>, 'messages' | 'question_from'> {
  /** The conversation so far. */
  messages?: ChatMessage[] | undefined
  /** A message from the user, which follows any `messages`. */
  prompt?: string | undefined
  /** The paths of pictures that go with `prompt`. Without a prompt, they get the run's usual question. */
  images?: string[] | undefined
}

export interface Runs {
  /** Every run, newest first. */
  list(): Promise<Output<Calls['runs.list']>>
  /** A run, with every step's metrics. */
  show(run: string): Promise<RunDetail>
  /** The scores by class, the confusions and the wrong rows. They are null if the run was not scored on a task. */
  results(run: string): Promise<Output<Calls['results.show']>>
  /** Follows a run until it ends, wherever it was started. Cancelling returns its state, and leaves it going. */
  watch(run: string, options?: CallOptions): Promise<TrainResult>
  /** Deletes a run that has ended, with its checkpoints. */
  remove(run: string): Promise<{ removed: string }>
}

export interface Models {
  list(): Promise<Output<Calls['models.list']>>
  /** Adds a GGUF file, a Hugging Face folder or a hub repository, downloading and converting it as needed. */
  add(request: Input<Calls['models.add']>, options?: CallOptions): Promise<Model>
}

export interface Api {
  /** Serves runs and models through OpenAI's API, beside any that this client serves already, until it is closed. */
  start(request: Input<Calls['api.start']>, options?: CallOptions): Promise<Output<Calls['api.start']>>
  /** Stops serving one model. The server closes with its last. */
  stop(model: string): Promise<Output<Calls['api.stop']>>
}

/** Each call returns what its command prints last under `--json`, or fails with a `WhetstoneError`. */
export interface Whetstone extends AsyncDisposable {
  /** The folder in which models and runs are stored. */
  readonly home: string
  /**
   * Trains a run to its end. Cancelling saves and scores it, and returns it as `stopped`. Before the `start` event there
   * is no run yet, and cancelling fails with the code `cancelled`.
   */
  train(recipe: Recipe, options?: TrainOptions): Promise<TrainResult>
  /** Continues a run from its newest intact checkpoint, and follows it as `train` does. */
  resume(run: string, options?: CallOptions): Promise<TrainResult>
  /** Checks a recipe and its data, and estimates the time and the memory that it needs. */
  estimate(recipe: Recipe, options?: CallOptions): Promise<Estimate>
  /** Scores a run, `RUN@STEP` or a model on a file. */
  evaluate(request: EvaluateRequest, options?: CallOptions): Promise<EvaluateResult>
  /**
   * Copies the rows of a file, or lists a folder of pictures, each with a prediction. After an interruption, the same
   * call goes on from where it was.
   */
  predict(request: PredictRequest, options?: CallOptions): Promise<PredictResult>
  /** Writes one reply, and reports it piece by piece. Cancelling returns the reply so far. */
  chat(request: ChatRequest, options?: CallOptions): Promise<ChatReply>
  /** Writes a run to a file, and checks the file by loading it again. */
  export(request: ExportRequest, options?: CallOptions): Promise<ExportResult>
  /**
   * Lists what an MCP configuration would start, or what a judge's address would be sent. To agree to that, as `--yes`
   * does, call it again with the list as `approve`.
   */
  consent(request: Input<Calls['mcp.review']>): Promise<Output<Calls['mcp.review']>>
  readonly api: Api
  readonly runs: Runs
  readonly models: Models
  /** Saves and pauses this client's runs, cancels its other calls, and ends its processes. */
  close(): Promise<void>
}

export interface OpenOptions {
  /** The folder in which models and runs are stored. By default it is the command line's. */
  home?: string | undefined
}

/** Opens Whetstone on a home folder. Close it when done, so that the program can exit. */
export declare function open(options?: OpenOptions): Promise<Whetstone>
