/** Encodes the pictures of prompts as they arrive, between the passes of a classifier or a completer. */
import { isBadInput, toFailure, WhetstoneError } from '../contract/errors'
import type { Picture, Vision } from '../contract/picture'
import { isEncoded, PictureEncoder } from '../models/vision/encode-pictures'
import type { Device } from '../tensor/device'
import { Turns } from './turns'

/** The encoder is loaded for the first picture that needs it, and freed when none has come for this long. */
const IDLE_MS = 30_000

/** A prompt's picture is missing, broken or changed. Other prompts are not affected. */
export class UnusablePicture extends WhetstoneError {}

export class PromptPictures implements Disposable {
  /** Only one picture at a time waits for the device, so that passes are computed in between. */
  private readonly queue = new Turns()
  private loaded: { sha256: string; encoder: PictureEncoder } | undefined
  private idleTimer: NodeJS.Timeout | undefined

  constructor(
    private readonly device: Device,
    private readonly deviceTurns: Turns,
    private readonly idleMilliseconds = IDLE_MS,
  ) {}

  /** When this resolves, a pass may hold the pictures' tiles. A prompt whose features are cached does not wait. */
  async encode(pictures: Picture[], vision: Vision | undefined, signal?: AbortSignal): Promise<void> {
    if (pictures.every((picture) => isEncoded(picture, vision!))) return
    await this.queue.take(async () => {
      for (const picture of pictures) {
        signal?.throwIfAborted()
        await this.deviceTurns.take(() => this.encodeOne(picture, vision!, signal))
      }
    })
  }

  private async encodeOne(picture: Picture, vision: Vision, signal: AbortSignal | undefined): Promise<void> {
    if (this.loaded?.sha256 !== vision.sha256) this[Symbol.dispose]()
    clearTimeout(this.idleTimer)
    this.loaded ??= { sha256: vision.sha256, encoder: await PictureEncoder.open(vision, this.device) }
    try {
      await this.loaded.encoder.encode(picture, vision, signal)
    } catch (cause) {
      const failure = toFailure(cause)
      if (!isBadInput(failure) || failure.code === 'bad_model') throw cause
      throw new UnusablePicture('bad_request', failure.message, failure.hint, { cause })
    } finally {
      const free = () => void this.deviceTurns.take(() => this[Symbol.dispose]())
      this.idleTimer = setTimeout(free, this.idleMilliseconds).unref()
    }
  }

  /** Frees the encoder. Call this in a turn of the device. */
  [Symbol.dispose](): void {
    clearTimeout(this.idleTimer)
    this.loaded?.encoder[Symbol.dispose]()
    this.loaded = undefined
  }
}
