import type { Model } from '@contract/model'
import { formatBytes, formatParameters } from '../../components/format'
import { ReadsPictures } from './ReadsPictures'

/** "4-bit" for `q4_k_m`, and "16-bit" for `bf16`. */
function precision(quant: string): string {
  const bits = /\d+/.exec(quant)?.[0]
  return bits ? `${bits}-bit` : quant
}

export function ModelSummary({ model }: { model: Model }) {
  return (
    <>
      <span className="grow lines">
        <span className="row">
          <span className="strong clip">{model.name}</span>
          {model.mmproj && <ReadsPictures />}
        </span>
        {model.missing ? (
          <span className="caution small clip" title={model.path}>
            Its file is gone from {model.path}
          </span>
        ) : (
          <span className="muted small clip" title={model.source}>
            {model.source}
          </span>
        )}
      </span>
      <span className="muted fixed" title={`${model.architecture}, ${model.quant.toUpperCase()}`}>
        {formatParameters(model.parameters)} · {precision(model.quant)} ·{' '}
        {formatBytes(model.bytes + (model.mmproj?.bytes ?? 0))}
      </span>
    </>
  )
}
