/** Runs the frozen picture encoder on whichever tiles the cache lacks. */
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Picture, Vision } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import { readGguf } from '../../formats/gguf'
import type { Device } from '../../tensor/device'
import { frozenOperations } from '../../tensor/frozen-operations'
import { Graph } from '../../tensor/graph'
import type { Tensor } from '../../tensor/tensor'
import { Weights } from '../../tensor/weights'
import { type NamedTile, sizeOfTile, tilesOf } from '../../tokenization/pictures/tiles'
import type { Pixels, VisionSpec } from './family'
import { hasFeatures, writeFeatures } from './features'
import { readVisionSpec } from './mmproj'
import { decodePicture, renderViews } from './pixels'

interface Following {
  signal?: AbortSignal | undefined
  report?: ((progress: Progress) => void) | undefined
}

interface RenderedTile extends NamedTile {
  pixels: Pixels
}

const missingTiles = (picture: Picture, vision: Vision) =>
  tilesOf(picture, vision).filter(({ name }) => !hasFeatures(name))

export const isEncoded = (picture: Picture, vision: Vision) => missingTiles(picture, vision).length === 0

async function renderMissing(picture: Picture, vision: Vision): Promise<RenderedTile[]> {
  const tiles = missingTiles(picture, vision)
  if (tiles.length === 0) return []
  const views = tiles.map(({ view }) => view)
  return renderViews(await decodePicture(picture), views).map((pixels, index) => ({ ...tiles[index]!, pixels }))
}

/** The encoder of one mmproj file. It borrows a device, on which no other graph may run while it encodes. */
export class PictureEncoder implements Disposable {
  private constructor(
    private readonly path: string,
    private readonly spec: VisionSpec,
    private readonly weights: Weights,
    private readonly device: Device,
  ) {}

  static async open({ path }: Pick<Vision, 'path'>, device: Device): Promise<PictureEncoder> {
    const gguf = await readGguf(path)
    return new PictureEncoder(path, readVisionSpec(gguf), await Weights.load(device, gguf), device)
  }

  /** Puts the picture's tiles in the cache. `vision` must be of the same file, and may have any `image_size`. */
  async encode(picture: Picture, vision: Vision, signal?: AbortSignal): Promise<void> {
    await this.encodeTiles(await renderMissing(picture, vision), signal)
  }

  async encodeTiles(tiles: RenderedTile[], signal?: AbortSignal): Promise<void> {
    for (const tile of tiles) {
      // A picture can show the same view twice.
      if (hasFeatures(tile.name)) continue
      using graph = new Graph(this.device)
      const features = await graph.evaluate(this.build(graph, tile), signal)
      if (!features.every(Number.isFinite)) {
        const message = `The picture encoder ${basename(this.path)} gave NaN or infinity.`
        throw new WhetstoneError('bad_model', message, 'Use another mmproj file of this model.')
      }
      await writeFeatures(tile.name, features)
    }
  }

  /** The bytes that encoding a tile takes, beyond the weights. */
  workingBytes(tile: NamedTile): number {
    const { width, height } = sizeOfTile(tile)
    using graph = new Graph(this.device, true)
    graph.keep(this.build(graph, { ...tile, pixels: { width, height, data: new Uint8Array(3 * width * height) } }))
    return graph.measure()
  }

  private build(graph: Graph, tile: RenderedTile): Tensor {
    const pass = { graph, ops: frozenOperations(graph), weight: (name: string) => this.weights.get(name) }
    return this.spec.encode(pass, tile.pixels, tile)
  }

  [Symbol.dispose](): void {
    this.weights[Symbol.dispose]()
  }
}

/** Call this before a pass over tokens that hold these pictures. No other graph may be running on `device`. */
export async function encodePictures(
  pictures: Picture[],
  vision: Vision,
  device: Device,
  { signal, report }: Following = {},
): Promise<void> {
  const distinct = new Map(pictures.map((picture) => [picture.sha256, picture]))
  const missing = [...distinct.values()].filter((picture) => !isEncoded(picture, vision))
  if (missing.length === 0) return
  const progress = (done: number) =>
    report?.({ label: 'Encoding pictures', done, total: missing.length, unit: 'pictures' })
  progress(0)
  using encoder = await PictureEncoder.open(vision, device)
  let next = renderMissing(missing[0]!, vision)
  for (let done = 1; done <= missing.length; done++) {
    const tiles = await next
    // The next picture is decoded while this one is encoded. If that fails, it is reported in its turn.
    if (done < missing.length) (next = renderMissing(missing[done]!, vision)).catch(() => {})
    await encoder.encodeTiles(tiles, signal)
    progress(done)
  }
}
