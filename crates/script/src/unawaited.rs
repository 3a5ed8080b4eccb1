//! Finds the `main();` with which scripts for Node end, and whose promise a function's body drops.

use oxc_ast::ast::{Expression, Statement};

/// The last statement, in short, if it calls an async function of the program and no more.
pub fn last_call(body: &[Statement<'_>]) -> Option<String> {
    let last = body.iter().rfind(|it| !matches!(it, Statement::FunctionDeclaration(_)))?;
    let Statement::ExpressionStatement(last) = last else { return None };
    match first_callee(&last.expression)? {
        Expression::Identifier(callee) => {
            let name = callee.name.as_str();
            body.iter().any(|it| declares_async(it, name)).then(|| format!("{name}()"))
        }
        callee => is_async(callee).then(|| "(async () => …)()".to_owned()),
    }
}

/// `main`, of `main().catch(…)` too.
fn first_callee<'a, 'b>(expression: &'a Expression<'b>) -> Option<&'a Expression<'b>> {
    let Expression::CallExpression(call) = expression.without_parentheses() else { return None };
    match call.callee.without_parentheses() {
        Expression::StaticMemberExpression(method) => first_callee(&method.object),
        callee => Some(callee),
    }
}

fn declares_async(statement: &Statement<'_>, name: &str) -> bool {
    match statement {
        Statement::FunctionDeclaration(function) => {
            function.r#async && function.id.as_ref().is_some_and(|id| id.name == name)
        }
        Statement::VariableDeclaration(variables) => variables.declarations.iter().any(|it| {
            it.id.get_binding_identifier().is_some_and(|id| id.name == name)
                && it.init.as_ref().is_some_and(is_async)
        }),
        _ => false,
    }
}

fn is_async(expression: &Expression<'_>) -> bool {
    match expression {
        Expression::ArrowFunctionExpression(function) => function.r#async,
        Expression::FunctionExpression(function) => function.r#async,
        _ => false,
    }
}
