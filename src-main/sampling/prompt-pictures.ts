/** Encodes the pictures of prompts as they arrive, between the passes of a classifier or a completer. */
import { isBadInput, toFailure, WhetstoneError } from '../contract/errors'
import type { Picture, Vision } from '../contract/picture'
import { encodePictures } from '../models/vision/encode-pictures'
import { hasFeatures } from '../models/vision/features'
import type { Device } from '../tensor/device'
import { tilesOf } from '../tokenization/pictures/tiles'
import { Turns } from './turns'

/** A prompt's picture is missing, broken or changed. Other prompts are not affected. */
export class UnusablePicture extends WhetstoneError {}

export class PromptPictures {
  /** Only one picture at a time waits for the device, so a pass is computed between each two. */
  private readonly queue = new Turns()

  constructor(
    private readonly device: Device,
    private readonly deviceTurns: Turns,
  ) {}

  /** When this resolves, a pass may hold the pictures' tiles. A prompt whose features are cached does not wait. */
  async encode(pictures: Picture[], vision: Vision | undefined, signal?: AbortSignal): Promise<void> {
    const missing = pictures.filter((picture) => tilesOf(picture, vision!).some(({ name }) => !hasFeatures(name)))
    if (missing.length === 0) return
    await this.queue.take(async () => {
      for (const picture of missing) {
        signal?.throwIfAborted()
        await this.deviceTurns.take(() => this.encodeOne(picture, vision!, signal))
      }
    })
  }

  private async encodeOne(picture: Picture, vision: Vision, signal: AbortSignal | undefined): Promise<void> {
    try {
      await encodePictures([picture], vision, this.device, { signal })
    } catch (cause) {
      const failure = toFailure(cause)
      if (!isBadInput(failure)) throw cause
      throw new UnusablePicture('bad_request', failure.message, failure.hint, { cause })
    }
  }
}
