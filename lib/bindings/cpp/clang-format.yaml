# What C++ adds to the style of the C sources.
BasedOnStyle: InheritParentConfig
AccessModifierOffset: -8
AllowShortFunctionsOnASingleLine: Inline
AlwaysBreakTemplateDeclarations: Yes
ConstructorInitializerIndentWidth: 8
