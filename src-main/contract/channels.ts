/**
 * Every call and event that the services offer. The desktop app, the web host and the CLI all go through these.
 * - A `target` is a run id, `RUN@STEP` (one checkpoint of a run), or a model's id, hub repository or path.
 * - "The home" is the folder in which Whetstone stores everything.
 */
import { z } from 'zod'
import { Episode, Group, GroupSummary, McpReview, ServedTool } from './agent'
import { BenchRequest, BenchResult, Proposal } from './bench'
import { ChatDelta, ChatReply, ChatRequest } from './chat'
import { Contender, MAX_CONTENDERS, MAX_PROMPTS, Replies } from './comparison'
import { DataReport, ShownRow } from './data-report'
import { Columns, Dataset, Inspection, Message, Reading, Sample, TaskRow } from './dataset'
import { Comparison, GridInspection, GridOffer, GridSource, GridSummary, Picture, Selection } from './grid'
import { CatalogueEntry, Model, Offer, Quant } from './model'
import { Preferences, Reclaimable } from './preferences'
import { Progress } from './progress'
import type { CallMap } from './protocol'
import { Recipe } from './recipe'
import { Estimate, ExportCheck, ExportFormat, Measurements, Run, RunDetail, RunName, Score } from './run'
import { Diagnosis } from './system'

const Nothing = z.object({})
const OneRun = z.object({ run: z.string() })
/** `path` is a file, a folder, or `hf:owner/name`. */
const DataFile = Reading.extend({ path: z.string() })
/** A data file, and the model whose tokenizer and chat template are applied to it. */
const Tokenized = DataFile.extend({ model: z.string().optional(), max_length: Recipe.shape.max_length })
/**
 * A recipe that has not been validated yet. `parseRecipe` does that, since its errors name the key at fault. Paths in
 * it must be absolute.
 */
const RecipeFields = z.object({ recipe: z.record(z.string(), z.unknown()) })

const NewRun = RecipeFields.extend({ name: RunName.optional() })

/**
 * The result of saving rows. They are written to the file `out` if one is given, and otherwise added as a `dataset`.
 */
const Written = z.object({ path: z.string(), rows: z.number(), dataset: Dataset.nullable() })

const Offers = z.object({ offers: z.array(Offer) })
const Prompt = z.array(Message).min(1)

export const calls = {
  'models.list': { input: Nothing, output: z.object({ models: z.array(Model) }) },
  /** The recommended models that can be downloaded. */
  'models.catalogue': { input: Nothing, output: z.object({ entries: z.array(CatalogueEntry) }) },
  /** Searches the Hugging Face hub. */
  'models.search': { input: z.object({ query: z.string().trim().min(1).max(200) }), output: Offers },
  /** The models in Ollama, LM Studio and the Hugging Face cache that have not been added to Whetstone. */
  'models.elsewhere': { input: Nothing, output: Offers },
  'models.add': { input: z.object({ source: z.string(), quant: Quant.optional() }), update: Progress, output: Model },
  'models.remove': { input: z.object({ model: z.string() }), output: Nothing },

  'datasets.list': { input: Nothing, output: z.object({ datasets: z.array(Dataset) }) },
  'datasets.samples': { input: Nothing, output: z.object({ samples: z.array(Sample) }) },
  /** The column names of a file and their first values, for choosing a `map`. */
  'datasets.columns': { input: DataFile.pick({ path: true, sheet: true }), output: Columns },
  'datasets.inspect': {
    input: DataFile.extend({ model: z.string().optional() }),
    update: Progress,
    output: Inspection,
  },
  /** Writes the usable rows to `out` as JSON Lines, atomically. It fails when no row is usable. */
  'datasets.convert': {
    input: DataFile.extend({ out: z.string() }),
    update: Progress,
    output: z.object({ rows: z.number(), usable: z.number(), notes: z.array(z.string()) }),
  },
  'datasets.report': {
    input: Tokenized.extend({
      ...Recipe.pick({ eval_data: true, eval_fraction: true, seed: true }).shape,
      model: z.string(),
    }),
    update: Progress,
    output: DataReport,
  },
  /** One page of the usable rows: `count` of them, after the first `skip`. */
  'datasets.rows': {
    input: Tokenized.extend({ skip: z.int().min(0), count: z.int().min(1).max(100) }),
    update: Progress,
    output: z.object({ rows: z.array(ShownRow) }),
  },
  /** Writes every rejected row as CSV. Without `out`, the file goes to the home's exports. */
  'datasets.saveRejected': {
    input: Tokenized.extend({
      max_length: z.int().min(8).optional(),
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    output: z.object({ path: z.string(), rows: z.number() }),
  },
  /** Downloads a dataset from the hub, and returns its folder. */
  'datasets.fetch': { input: z.object({ name: z.string() }), update: Progress, output: z.object({ path: z.string() }) },
  /** Inspects a file and keeps a copy. It fails when no row is usable. */
  'datasets.add': {
    input: DataFile.extend({ name: z.string().optional() }),
    update: Progress,
    output: z.object({ dataset: Dataset, inspection: Inspection }),
  },

  /**
   * Returns the path to train on for a file or folder of gridded data, or null when it holds other data. An upload is
   * first copied into the home. Without `path`, it returns the path of the built-in simulation.
   */
  'grids.add': {
    input: z.object({ path: z.string().optional() }),
    update: Progress,
    output: z.object({ path: z.string().nullable() }),
  },
  /** Reads every value of the data. The next three calls read only the headers and at most a few frames. */
  'grids.inspect': { input: z.object({ path: z.string() }), update: Progress, output: GridInspection },
  'grids.offer': { input: GridSource, update: Progress, output: GridOffer },
  'grids.summarize': { input: GridSource, update: Progress, output: GridSummary },
  'grids.picture': { input: GridSource.extend({ channel: z.int().min(0), time: z.int().min(0) }), output: Picture },
  /** Returns one forecast together with the true frames, for display. `run` may be `RUN@STEP`. */
  'forecasts.compare': { input: OneRun.extend({ channel: z.int().min(0), start: z.int().min(0) }), output: Comparison },
  /**
   * Forecasts `steps` frames, and writes them as NetCDF. `target` is a run, `RUN@STEP` or an exported forecaster. Its
   * inputs are the last frames of `data` up to the time `start`. `first` and `last` are the forecast's times.
   */
  'forecasts.create': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      steps: z.int().min(1).max(10_000),
      start: z.string().optional(),
      axes: Selection.shape.axes,
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    output: z.object({ path: z.string(), first: z.string(), last: z.string() }),
  },

  'runs.list': { input: Nothing, output: z.object({ runs: z.array(Run) }) },
  /**
   * With `points`, the steps of a long run are downsampled to about that many. The latest steps are always included.
   */
  'runs.show': { input: OneRun.extend({ points: z.int().min(1).optional() }), output: RunDetail },
  'runs.estimate': { input: RecipeFields, update: Progress, output: Estimate },
  /** Returns once the run is queued. Its updates are those of fetching the model and tokenizing the data. */
  'runs.start': { input: NewRun, update: Progress, output: Run },
  /** As `runs.start`, but the run is left paused, for this host or another to resume. */
  'runs.create': { input: NewRun, update: Progress, output: Run },
  /** Queues a run again, to continue from its newest intact checkpoint. */
  'runs.resume': { input: OneRun, update: Progress, output: Run },
  'runs.stop': { input: OneRun, output: Run },
  'runs.pause': { input: OneRun, output: Run },
  'runs.remove': { input: OneRun, output: Nothing },
  'runs.rename': { input: OneRun.extend({ name: RunName }), output: Run },
  /** The recipe that would repeat the run, both as fields and as YAML. */
  'recipes.show': { input: OneRun, output: RecipeFields.extend({ text: z.string() }) },
  /** Writes that recipe as YAML. Without `out`, the file goes to the home's exports. */
  'recipes.save': {
    input: OneRun.extend({ out: z.string().optional(), overwrite: z.boolean().default(false) }),
    output: z.object({ path: z.string() }),
  },

  /** Saves a pasted MCP configuration as a file. */
  'mcp.save': { input: z.object({ text: z.string() }), output: z.object({ path: z.string() }) },
  /**
   * Lists the servers of an MCP configuration, without starting them. To record the user's consent, call it again with
   * the list that they were shown as `approve`.
   */
  'mcp.review': {
    input: z.object({ path: z.string(), approve: McpReview.shape.servers.optional() }),
    output: McpReview,
  },
  /** Starts the servers of an approved configuration, and lists their tools. */
  'mcp.tools': { input: z.object({ path: z.string() }), output: z.object({ tools: z.array(ServedTool) }) },
  /** The tasks that ship with Whetstone. The `mcp` tasks need the example server, which `mcp_config` configures. */
  'tasks.builtIn': {
    input: Nothing,
    output: z.object({
      mcp_config: z.string(),
      sets: z.array(Sample.omit({ try_prompt: true }).extend({ environment: z.string(), held_out: z.string() })),
    }),
  },
  /**
   * Has a model write tasks for the recipe's MCP tools, and keeps those whose tool calls work. `author` and
   * `author_model` name that model, in the same way as a recipe's `judge` and `judge_model`.
   */
  'tasks.draft': {
    input: RecipeFields.extend({
      author: z.string(),
      author_model: z.string().optional(),
      count: z.int().min(1).max(1000),
    }),
    update: Progress,
    output: z.object({ tasks: z.array(TaskRow), discarded: z.number() }),
  },
  /** Writes tasks to `out`, or else adds them as a dataset. */
  'tasks.save': {
    input: z.object({ tasks: z.array(TaskRow).min(1), out: z.string().optional() }),
    update: Progress,
    output: Written,
  },
  /** Plays one group of episodes on one training task, and stores nothing. */
  'episodes.try': {
    /** `place` selects the task, as a fraction of the way through the list of training tasks. */
    input: RecipeFields.extend({ place: z.number().min(0).lt(1).default(0) }),
    update: Progress,
    output: Group.extend({ tied: z.boolean() }),
  },
  /** Plays the known solutions of up to `count` training tasks, and writes those that succeed as rows for `sft`. */
  'episodes.demonstrate': {
    input: RecipeFields.extend({ count: z.int().min(1).default(32), out: z.string().optional() }),
    update: Progress,
    output: Written,
  },
  /** One page of a run's groups of episodes, newest first. */
  'episodes.groups': {
    input: OneRun.extend({ held_out: z.boolean(), skip: z.int().min(0), count: z.int().min(1).max(200) }),
    output: z.object({ groups: z.array(GroupSummary), total: z.number() }),
  },
  'episodes.group': { input: OneRun.extend({ group: z.int() }), output: Group },
  /** Each update is one episode, oldest first. */
  'episodes.list': { input: OneRun.extend({ held_out: z.boolean().default(false) }), update: Episode, output: Nothing },
  /** Writes a run's good episodes as rows for `method`. */
  'episodes.save': {
    input: OneRun.extend({
      method: z.enum(['sft', 'dpo']),
      min_reward: z.number().optional(),
      out: z.string().optional(),
    }),
    update: Progress,
    output: Written,
  },

  /** Scores `target` on the file `data`. The kind of rows in the file decides which method's loss or reward is used. */
  'scores.evaluate': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      ...Reading.omit({ more_data: true, eval_sheet: true }).shape,
      adapter: z.string().optional(),
    }),
    update: Progress,
    /** `rows` counts the rows that were scored, including `truncated` ones. `dropped` counts those left out. */
    output: Score.extend({ rows: z.number(), truncated: z.number(), dropped: z.number() }),
  },
  /**
   * Streams a reply from `target`, which with `tools` may call its run's MCP tools. Cancelling returns the reply so
   * far.
   */
  'chat.reply': {
    input: ChatRequest.extend({
      target: z.string(),
      /** A GGUF adapter or a PEFT folder. It replaces the target's own adapter, if it has one. */
      adapter: z.string().optional(),
      tools: z.boolean().default(false),
    }),
    update: ChatDelta,
    output: ChatReply,
  },
  /** The run's held-out prompts, with the run's own system prompt removed. */
  'comparisons.prompts': { input: OneRun, output: z.object({ prompts: z.array(Prompt) }) },
  /** Has each contender answer each prompt, with greedy decoding. */
  'comparisons.answer': {
    input: z.object({
      contenders: z.array(Contender).min(1).max(MAX_CONTENDERS),
      prompts: z.array(Prompt).min(1).max(MAX_PROMPTS),
      max_tokens: ChatRequest.shape.max_tokens.unwrap().default(256),
    }),
    update: Progress,
    output: z.object({ replies: Replies }),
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
  /** Exports a run's weights. `run` may be `RUN@STEP`. Without `out`, the file goes to the home's exports. */
  'exports.create': {
    input: OneRun.extend({
      format: ExportFormat.optional(),
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
      /** For the format `ollama`, whether to also add the model to the user's Ollama. */
      install: z.boolean().default(true),
    }),
    update: Progress,
    output: z.object({
      path: z.string(),
      bytes: z.number(),
      format: ExportFormat,
      /** Every format that this run can be exported in. */
      formats: z.array(ExportFormat),
      check: ExportCheck,
      warning: z.string().optional(),
      /** A command that runs the exported model. */
      command: z.string(),
      /** The path of the export's model card. */
      card: z.string(),
      ollama: z.object({ name: z.string(), created: z.boolean(), note: z.string() }).optional(),
      /** The system prompt that the run was trained with. */
      system: z.string().optional(),
    }),
  },

  'settings.show': { input: Nothing, output: Preferences },
  /** Chooses another home folder. Each host uses it from its next start, and no files are moved. */
  'settings.home': { input: z.object({ path: z.string().min(1) }), output: Preferences },
  /** Stores the Hugging Face token, or deletes it when `token` is null. */
  'settings.token': { input: z.object({ token: z.string().nullable() }), output: Preferences },
  /** Deletes the given kinds of reclaimable files. `freed` is in bytes. */
  'settings.clean': { input: z.object({ kinds: z.array(Reclaimable) }), output: z.object({ freed: z.number() }) },

  'system.bench': { input: BenchRequest, update: Progress, output: BenchResult },
  /**
   * Suggests a model and settings that train on this much data in about `minutes`. The first call benchmarks the
   * machine for a few seconds.
   */
  'system.propose': {
    input: z.object({ rows: z.int().min(1), bytes: z.number().positive(), minutes: z.number().positive() }),
    update: Progress,
    output: Proposal,
  },
  'system.doctor': { input: Nothing, output: Diagnosis },
} satisfies CallMap
export type Calls = typeof calls

/** The changes that a host announces to its subscribers, including changes made by other hosts. */
export const AppEvent = z.discriminatedUnion('name', [
  z.object({ name: z.literal('run.changed'), run: Run }),
  z.object({ name: z.literal('run.removed'), run: z.string() }),
  /** Carries only the measurements that are new since the run's previous `run.measured` event. */
  Measurements.extend({ name: z.literal('run.measured'), run: z.string() }),
  z.object({ name: z.literal('models.changed') }),
])
export type AppEvent = z.infer<typeof AppEvent>
