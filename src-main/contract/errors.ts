import { z } from 'zod'
import { Question } from './dataset'

/** Every error code, and whether the user's input is at fault (exit status 2) or something else is (exit status 1). */
const faults = {
  bad_request: 'input',
  bad_recipe: 'input',
  not_found: 'input',
  already_exists: 'input',
  in_use: 'input',
  unreadable_file: 'input',
  empty_file: 'input',
  limit_exceeded: 'input',
  bad_data: 'input',
  unknown_axes: 'input',
  no_usable_rows: 'input',
  bad_model: 'input',
  unsupported_model: 'input',
  no_mmproj: 'input',
  bad_adapter: 'input',
  no_adapter: 'input',
  not_resumable: 'input',
  access_denied: 'input',
  device_unavailable: 'input',
  bad_environment: 'input',
  not_approved: 'input',
  environment_failed: 'other',
  scoring_failed: 'other',
  network: 'other',
  checksum_mismatch: 'other',
  disk_full: 'other',
  out_of_memory: 'other',
  diverged: 'other',
  damaged_checkpoint: 'other',
  damaged_run: 'other',
  io_error: 'other',
  export_mismatch: 'other',
  database: 'other',
  missing_component: 'other',
  rank_lost: 'other',
  worker_died: 'other',
  interrupted: 'other',
  disconnected: 'other',
  cancelled: 'other',
  internal: 'other',
} as const

export type ErrorCode = keyof typeof faults

/** A failure as it travels between processes: what went wrong in plain words, and what to do next. */
export const Failure = z.object({
  code: z.enum(Object.keys(faults) as ErrorCode[]),
  message: z.string(),
  hint: z.string(),
  /** Set when the data needs an answer from the person. Each answer says which options to try again with. */
  questions: z.array(Question).optional(),
  /** Set when a model cannot be trained: the most similar one that can. The hint names it too. */
  nearest: z.object({ source: z.string(), name: z.string() }).optional(),
})
export type Failure = z.infer<typeof Failure>

/** A `Failure` that can be thrown. Its message and hint are shown to the user as they are. */
export class WhetstoneError extends Error {
  override readonly name = 'WhetstoneError'
  readonly questions: Question[] | undefined
  readonly nearest: Failure['nearest']

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint: string,
    options?: ErrorOptions & Pick<Failure, 'questions' | 'nearest'>,
  ) {
    super(message, options)
    this.questions = options?.questions
    this.nearest = options?.nearest
  }

  static from({ code, message, hint, questions, nearest }: Failure): WhetstoneError {
    return new WhetstoneError(code, message, hint, { questions, nearest })
  }
}

export function isBadInput(failure: Failure): boolean {
  return faults[failure.code] === 'input'
}

type Thrown = { name?: string; code?: unknown; path?: string; suppressed?: unknown }

/** Converts anything thrown to a `Failure`. Common file system errors get a specific message and hint. */
export function toFailure(error: unknown): Failure {
  if (error instanceof WhetstoneError) {
    const { code, message, hint, questions, nearest } = error
    return { code, message, hint, ...(questions && { questions }), ...(nearest && { nearest }) }
  }
  const { name, code, path = 'The file', suppressed } = (error ?? {}) as Thrown
  // When cleaning up after an error fails too, `using` wraps both. The first is the cause.
  if (name === 'SuppressedError') return toFailure(suppressed)
  if (name === 'AbortError') return { code: 'cancelled', message: 'Cancelled.', hint: 'Start it again when ready.' }
  switch (code) {
    case 'ENOENT':
    case 'ENOTDIR':
      return { code: 'not_found', message: `${path} does not exist.`, hint: 'Check the path.' }
    case 'EISDIR':
      return { code: 'unreadable_file', message: `${path} is a folder.`, hint: 'Name a file instead.' }
    case 'EEXIST':
      return { code: 'already_exists', message: `A file is in the way at ${path}.`, hint: 'Choose another place.' }
    case 'ENAMETOOLONG':
      return {
        code: 'bad_request',
        message: `The path ${path.slice(0, 200)}… is too long.`,
        hint: 'Use a shorter one.',
      }
    case 'ELOOP':
      return { code: 'not_found', message: `${path} is a link that leads in a circle.`, hint: 'Check the path.' }
    case 'EACCES':
    case 'EPERM':
    case 'EROFS':
      return {
        code: 'access_denied',
        message: `The system refused access to ${path}.`,
        hint: 'Check its permissions, or choose another place.',
      }
    case 'ENOSPC':
    case 'EDQUOT':
    case 'SQLITE_FULL':
      return { code: 'disk_full', message: 'The disk is full.', hint: 'Free some space and try again.' }
    case 'EFBIG':
      return {
        code: 'disk_full',
        message: 'A file reached the largest size that the system allows (EFBIG).',
        hint: 'Raise the file size limit (`ulimit -f`), or use another disk: FAT32 holds no file of 4 GB or more.',
      }
    case 'EIO':
    case 'ESTALE':
      return {
        code: 'io_error',
        message: `The disk could not be read or written (${code}).`,
        hint: 'Check that the disk is connected and healthy, and try again.',
      }
    default:
      return {
        code: 'internal',
        message: `Something unexpected went wrong: ${error instanceof Error ? error.message : String(error)}`,
        hint: 'Try again. If it happens again, report it with the output of `whetstone doctor`.',
      }
  }
}
