import type { Field } from "../../model/elicitation.ts";
import { inertLine } from "../../model/inert.ts";

const YES_OR_NO = [
  { value: "true", title: "Yes" },
  { value: "false", title: "No" },
];

/** The agent chooses a field's name, and a control named `elements` would hide the form's own property. */
const controlName = ({ name }: Field) => `field:${name}`;

/** As text, which the server reads as each field's type. What was left empty is left out. */
export function answersIn(form: HTMLFormElement, fields: Field[]): Record<string, unknown> {
  const data = new FormData(form);
  const answers = fields.map((field) => {
    const given = data.getAll(controlName(field));
    const isTicked = field.type === "array" && field.choices && (given.length > 0 || field.default);
    return [field.name, isTicked ? given : given[0] || undefined];
  });
  return Object.fromEntries(answers.filter(([, answer]) => answer !== undefined));
}

export function FormField({ field }: { field: Field }) {
  const { type, title, description, required } = field;
  const name = controlName(field);
  const choices = type === "boolean" ? YES_OR_NO : field.choices;
  const defaults = [field.default ?? []].flat().map(String);
  const label = (
    <>
      {inertLine(String(title ?? field.name))}
      {!required && <span className="muted"> (optional)</span>}
      {description && <span className="muted small description">{inertLine(String(description))}</span>}
    </>
  );
  if (choices)
    return (
      <fieldset className="form-field">
        <legend>{label}</legend>
        {choices.map(({ value, title }, index) => (
          <label key={index} className="choice">
            <input
              type={type === "array" ? "checkbox" : "radio"}
              name={name}
              value={value}
              defaultChecked={defaults.includes(value)}
              required={required && type !== "array"}
            />
            {inertLine(String(title ?? value))}
          </label>
        ))}
      </fieldset>
    );
  const isNumber = type === "number" || type === "integer";
  return (
    <label className="form-field">
      <span>{label}</span>
      <input
        className="field"
        name={name}
        type={isNumber ? "number" : "text"}
        step={type === "number" ? "any" : undefined}
        autoComplete="off"
        defaultValue={defaults.join(", ")}
        required={required}
      />
    </label>
  );
}
