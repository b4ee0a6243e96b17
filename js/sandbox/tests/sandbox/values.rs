use plugfold_sandbox::{from_js, from_js_with, rquickjs::Function, to_js, to_js_with};
use serde_json::{Value, json};

use crate::support::{Project, eval, patient};

#[test]
fn values_leave_as_json_stringify_describes_them() {
    let sandbox = Project::new(&[]).sandbox();
    for code in [
        "({ b: 1, a: [1.5, -0, NaN, 2 ** 40, undefined, () => {}], 2: null, gone: undefined, f() {}, [Symbol()]: 1 })",
        "[new Date(0), new Map([[1, 2]]), new Number(3), new String('s'), new Uint8Array(1), /a/, , Symbol()]",
        "[new Proxy([1], {}), new Proxy({ a: 1 }, {}), Object.create({ inherited: 1 }), Object.create(null)]",
        "({ get computed() { return 'é😀\\0' + 'x'.repeat(600) + 'y'.repeat(600) }, toJSON: 1, inner: { toJSON: () => [1] } })",
        "((shared) => [shared, shared])({})",
    ] {
        let text = eval(&sandbox, &format!("JSON.stringify({code})")).unwrap();
        assert_eq!(eval(&sandbox, code).unwrap().to_string(), text.as_str().unwrap());
    }
    assert_eq!(eval(&sandbox, "({ ['😀'[1]]: 'a😀'.slice(0, 2) })"), Ok(json!({"\u{FFFD}": "a\u{FFFD}"})));
}

#[test]
fn values_that_json_cannot_hold_are_refused_with_their_path() {
    let sandbox = Project::new(&[]).sandbox();
    let refusal = |code| eval(&sandbox, code).unwrap_err().message;
    assert_eq!(
        refusal("var a = { b: [{}] }; a.b[0].c = a; a"),
        "cannot pass a circular structure to the host, at .b[0].c"
    );
    assert_eq!(refusal("({ n: 1n })"), "cannot pass a BigInt to the host, at .n");
    assert!(refusal("var deep = []; for (let i = 0; i < 1e5; i++) deep = [deep]; deep").contains("128 deep"));
    assert!(refusal("Array(300).fill('x'.repeat(1 << 20))").contains("256 MiB"));
    assert!(refusal("Array(2 ** 32 - 1)").contains("256 MiB"));
    assert_eq!(refusal("({ get a() { throw new Error('mine') } })"), "mine");
}

#[test]
fn values_enter_unchanged() {
    let value: Value =
        serde_json::from_str(r#"{"z": [1, 2.5, null, true], "__proto__": {"é": "😀"}, "": {}}"#).unwrap();
    let back = Project::new(&[]).sandbox().try_enter(&patient(), |ctx| from_js(&to_js(ctx, &value)?));
    assert_eq!(back.unwrap().unwrap().to_string(), value.to_string());
}

#[test]
fn functions_can_stand_aside_and_come_back() {
    let sandbox = Project::new(&[]).sandbox();
    let outcome = sandbox.try_enter(&patient(), |ctx| {
        let mut kept = Vec::new();
        let json = from_js_with(&ctx.eval("({ plain: {}, call: () => 6 })")?, &mut |value| {
            kept.push(value.clone());
            Ok(Some(json!({"kept": 0})))
        })?;
        let back = to_js_with(ctx, &json, &mut |fields| Ok(fields.contains_key("kept").then(|| kept[0].clone())))?;
        Ok((json, ctx.eval::<Function, _>("(it) => it.call()")?.call::<_, i32>((back,))?))
    });
    assert_eq!(outcome.unwrap(), Ok((json!({"plain": {}, "call": {"kept": 0}}), 6)));
}

#[test]
fn bytes_come_from_any_view() {
    let code = "const { buffer } = new Uint8Array([1, 2, 3, 4]), gone = new Uint8Array(2); gone.buffer.transfer();
        [buffer, new DataView(buffer, 1, 2), new Uint16Array(buffer, 2), gone].map((it) => [...probe.reverse(it)])";
    assert_eq!(eval(&Project::new(&[]).sandbox(), code), Ok(json!([[4, 3, 2, 1], [3, 2], [4, 3], []])));
}

#[test]
fn anything_thrown_becomes_a_message() {
    let sandbox = Project::new(&[]).sandbox();
    for (thrown, message) in [
        ("new TypeError('as: written')", "as: written"),
        ("new RangeError()", "RangeError"),
        ("'text'", "text"),
        ("null", "null"),
        ("({ status: 404 })", r#"{"status":404}"#),
        ("Symbol()", "symbol"),
        ("new Proxy({}, { get() { throw 1 } })", "proxy"),
    ] {
        assert_eq!(eval(&sandbox, &format!("throw {thrown}")).unwrap_err().message, message);
    }
}
